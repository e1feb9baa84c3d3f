"""Ways to damage the model of a case."""

import numpy as np

import glinfer

from .models import serialise

#: Keeps a damaged size or loop from taking long.
LIMITS = glinfer.ModelLimits(max_memory_bytes=1 << 20, max_iterations=12)
AWKWARD = [-(1 << 31), -2, -1, 0, 0, 1, 1, 2, 3, 4, 7, 13, 127, 1 << 16, (1 << 31) - 1]


def damage_bytes(case, rng):
    content = bytearray(case.content)
    for position in rng.integers(0, len(content) // 4, rng.integers(1, 4)) * 4:
        if rng.random() < 0.5:
            content[position : position + 4] = np.int32(rng.choice(AWKWARD)).tobytes()
        else:
            content[position + rng.integers(4)] ^= 1 << rng.integers(8)
    return content[: rng.integers(len(content))] if rng.random() < 0.05 else content


def damage_fields(case, rng):
    """Leaves the flatbuffer sound, and so reaches the shape rules and kernels far more often."""
    model = case.builder.tables()
    for _ in range(rng.integers(1, 3)):
        graph = rng.choice(model.subgraphs)
        if not graph.operators:
            continue
        tensor, op, small = rng.choice(graph.tensors), rng.choice(graph.operators), int(rng.integers(-1, 8))
        awkward, options = int(rng.choice(AWKWARD)), op.builtinOptions or op.builtinOptions2
        match rng.integers(7):
            case 0:
                tensor.shape = edited(tensor.shape, abs(small), rng)
            case 1:
                tensor.type = int(rng.integers(18))
            case 2:
                op.inputs = edited(op.inputs, small, rng)
            case 3:
                code = model.operatorCodes[op.opcodeIndex]
                code.builtinCode, code.deprecatedBuiltinCode = int(rng.integers(162)), 0
            case 4 if options:
                name = rng.choice(list(vars(options)))
                if (kind := type(getattr(options, name))) in (bool, int, float):
                    setattr(options, name, kind(rng.choice([small, awkward % 128])))
            case _ if tensor.buffer and len(data := model.buffers[tensor.buffer].data.copy()) >= 4:
                start = rng.integers(len(data) // 4) * 4
                data[start : start + 4] = np.int32([awkward]).view(np.uint8)
                model.buffers[tensor.buffer].data = data
    return serialise(model)


def edited(items, value, rng):
    """With one item replaced, added or removed."""
    at, kind = rng.integers(len(items) + 1), rng.integers(3)
    return items[:at] + [value] * int(kind != 2) + items[at + (kind != 1) :]
