"""How often each part of a shader runs, found by running the integer arithmetic that decides its branches.

It reads NIR, Mesa's intermediate form, as the driver prints it just before it makes machine code. So the loops are
those that are left after inlining and unrolling. Every uniform is taken as 1. A branch on data is taken both ways, and
a loop that ends on data makes one trip.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_DEFINITION = re.compile(r"(\d+)(?:x(\d+))? +%(\d+) = (\S+)(.*)")
_OPERAND = re.compile(r"%(\d+)(?: \([^)]*\))?(?:\.([xyzw]+))?")
_ACCESS = re.compile(r"@(load|store)_(ssbo(?!_address)|shared|global|scratch)|@\w*(atomic|image)|\btx[fl]\b|\btex\b")
_UNIFORMS = "@load_ubo", "@load_uniform", "@load_num_workgroups", "@load_const_ir3", "@load_push_constant"
#: The work groups that are run, spread evenly over the dispatch.
_SAMPLED_GROUPS = 7


def _signed(a):
    return a.view(np.int32)


_OPERATIONS = {
    **dict.fromkeys(("mov", "b2i", "b2b"), lambda a: a),
    **dict.fromkeys(("bcsel", "b32csel"), lambda a, b, c: np.where(a, b, c)),
    "icsel_eqz": lambda a, b, c: np.where(a, c, b),
    "iadd": np.add,
    "iadd3": lambda a, b, c: a + b + c,
    "isub": np.subtract,
    "ineg": np.negative,
    "imul": np.multiply,
    "umul_high": lambda a, b: a.astype(np.uint64) * b >> 32,
    "umul_low": lambda a, b: (a & 0xFFFF) * (b & 0xFFFF),
    "imadsh_mix16": lambda a, b, c: ((a & 0xFFFF) * (b >> 16) << 16) + c,
    "uadd_sat": lambda a, b: np.maximum(a + b, (a + b < a) * np.uint32(0xFFFFFFFF)),
    "ishl": lambda a, b: a << (b & 31),
    "ushr": lambda a, b: a >> (b & 31),
    "ishr": lambda a, b: _signed(a) >> _signed(b & 31),
    "shlg_ir3": lambda a, b, c: a << b | c,
    "shrg_ir3": lambda a, b, c: a >> b | c,
    "shlm_ir3": lambda a, b, c: a << b & c,
    "shrm_ir3": lambda a, b, c: a >> b & c,
    "andg_ir3": lambda a, b, c: a & b | c,
    "extract_u16": lambda a, b: a >> 16 * b & 0xFFFF,
    "extract_u8": lambda a, b: a >> 8 * b & 0xFF,
    "iand": np.bitwise_and,
    "ior": np.bitwise_or,
    "ixor": np.bitwise_xor,
    "imin": lambda a, b: np.minimum(_signed(a), _signed(b)),
    "imax": lambda a, b: np.maximum(_signed(a), _signed(b)),
    "umin": np.minimum,
    "umax": np.maximum,
    "ilt": lambda a, b: _signed(a) < _signed(b),
    "ige": lambda a, b: _signed(a) >= _signed(b),
    "ult": np.less,
    "uge": np.greater_equal,
    "ieq": np.equal,
    "ine": np.not_equal,
}


class _Instruction(NamedTuple):
    name: str
    operation: str
    components: int
    #: Each is a name and a swizzle.
    operands: list[tuple[str, str]]
    text: str


@dataclass(eq=False)
class _Block:
    name: str
    #: The number of the innermost loop around it, counted from 1 in the order of the text, or 0.
    loop: int
    instructions: list[_Instruction] = field(default_factory=list)
    accesses: int = 0
    others: int = 0
    jump: str = ""


class _If(NamedTuple):
    condition: tuple[str, str]
    sides: tuple[list, list]


class Trips(NamedTuple):
    """How many of a work group's warps run an instruction of a loop, all trips together. It is their mean."""

    #: For its loads and stores, and for the rest.
    accesses: float
    others: float


class ControlFlow:
    def __init__(self, nir: str) -> None:
        self.threads = int(np.prod([int(n) for n in re.search(r"workgroup_size: (\d+), (\d+), (\d+)", nir).groups()]))
        self.loops = 0
        self._blocks: list[_Block] = []
        self._body: list = []
        conditions = self._parse(nir.partition("impl main {")[2])
        definitions = {each.name: each for block in self._blocks for each in block.instructions}
        needed: set[str] = set()
        while conditions:
            if (name := conditions.pop()) not in needed and name in definitions:
                needed.add(name)
                conditions += [operand for operand, _ in definitions[name].operands]
        for block in self._blocks:
            block.instructions = [each for each in block.instructions if each.name in needed]

    def trips(self, groups: int, lanes: int) -> list[Trips]:
        """For the code outside any loop, and then for each loop. A warp has `lanes` threads."""
        run = _Run(self.threads, groups, lanes)
        run.nodes(self._body, run.threads < self.threads)

        def mean(blocks: list[_Block], kind: str) -> float:
            weights = [getattr(block, kind) + 1e-6 for block in blocks]
            return float(np.average([run.warps[block] for block in blocks], weights=weights))

        loops = ([block for block in self._blocks if block.loop == loop] for loop in range(self.loops + 1))
        return [Trips(mean(blocks, "accesses"), mean(blocks, "others")) for blocks in loops]

    def _parse(self, text: str) -> list[str]:
        """A loop is the list of its nodes. Gives the names of the conditions."""
        nesting, conditions = [(self._body, 0)], []
        for line in text.splitlines():
            line = re.sub(r"^\s*((con|div) )?", "", line)
            nodes, loop = nesting[-1]
            if line.startswith("block "):
                self._blocks.append(_Block(line.split()[1].partition(":")[0], loop))
                nodes.append(self._blocks[-1])
            elif line.startswith("loop {"):
                self.loops += 1
                nodes.append([])
                nesting.append((nodes[-1], self.loops))
            elif line.startswith("if "):
                nodes.append(_If(_OPERAND.findall(line)[0], ([], [])))
                conditions.append(nodes[-1].condition[0])
                nesting.append((nodes[-1].sides[0], loop))
            elif line.startswith("} else"):
                nesting[-1] = nesting[-2][0][-1].sides[1], loop
            elif line.startswith("}"):
                nesting.pop()
                if not nesting:
                    break
            elif line.strip() in ("break", "continue"):
                self._blocks[-1].jump = line.strip()
            elif "%" in line:
                _add(self._blocks[-1], line)
        return conditions


def _add(block: _Block, line: str) -> None:
    block.accesses += bool(_ACCESS.search(line))
    # Adreno's compiler moves uniform arithmetic into a preamble, which leaves its results in constant registers.
    base = re.search(r"_const_ir3 .*base=(\d+)", line)
    if match := _DEFINITION.match(line):
        _, components, name, operation, rest = match.groups()
        count = int(components or 1)
        operands = [(f"c{int(base[1]) + i}", "") for i in range(count)] if base else _OPERAND.findall(rest)
        block.instructions.append(_Instruction(name, operation, count, operands, rest))
        block.others += count * (operation not in ("phi", "load_const", "undefined"))
    elif base:
        (source, _), *_ = _OPERAND.findall(line)
        for i, swizzle in enumerate("xyzw"):
            block.instructions.append(_Instruction(f"c{int(base[1]) + i}", "mov", 1, [(source, swizzle)], ""))


class _Run:
    """A value is an array of [component, thread], or None if it depends on data. A mask says which threads run."""

    def __init__(self, threads: int, groups: int, lanes: int) -> None:
        self._lanes, self._count = lanes, min(groups, _SAMPLED_GROUPS)
        sampled, padded = (np.arange(self._count) + 0.5) * groups / self._count, -(-threads // lanes) * lanes
        self._groups = np.repeat(sampled.astype(np.uint32), padded)
        self.threads = np.tile(np.arange(padded, dtype=np.uint32), self._count)
        self.warps: Counter[_Block] = Counter()
        self._values: dict[str, np.ndarray | None] = {}
        #: The block that each thread ran last, or -1 if that depends on data.
        self._previous = np.zeros(self.threads.size, int)
        self._jumped: dict[str, np.ndarray] = {}

    def nodes(self, nodes: list, mask: np.ndarray) -> np.ndarray:
        """Gives the threads that reach their end."""
        for node in nodes:
            if mask.any():
                run = {_Block: self._block, _If: self._branch, list: self._loop}[type(node)]
                mask = run(node, mask)
        return mask

    def _loop(self, body: list, mask: np.ndarray) -> np.ndarray:
        outer, self._jumped = self._jumped, {"break": np.zeros_like(mask)}
        while (running := mask & ~self._jumped["break"]).any():
            self._jumped["continue"] = np.zeros_like(mask)
            self.nodes(body, running)
        self._jumped = outer
        return mask

    def _branch(self, branch: _If, mask: np.ndarray) -> np.ndarray:
        condition = self._operand(branch.condition)
        masks = (mask, mask) if condition is None else (mask & (condition[0] != 0), mask & (condition[0] == 0))
        first, second = map(self.nodes, branch.sides, masks)
        if condition is None:
            self._previous[first & second] = -1
        return first | second

    def _block(self, block: _Block, mask: np.ndarray) -> np.ndarray:
        self.warps[block] += mask.reshape(-1, self._lanes).any(axis=1).sum() / self._count
        phis = {each.name: self._phi(each, mask) for each in block.instructions if each.operation == "phi"}
        for each in block.instructions:
            new, old = phis[each.name] if each.name in phis else self._evaluate(each), self._values.get(each.name)
            self._values[each.name] = new if new is None or old is None else np.where(mask, new, old)
        self._previous[mask] = int(block.name[1:])
        if block.jump:
            self._jumped[block.jump] |= mask
        return mask & (not block.jump)

    def _phi(self, phi: _Instruction, mask: np.ndarray) -> np.ndarray | None:
        result, left = np.zeros((phi.components, mask.size), np.uint32), mask
        for block, operand in zip(re.findall(r"\bb(\d+):", phi.text), phi.operands, strict=True):
            if (came := mask & (self._previous == int(block))).any() and (value := self._operand(operand)) is not None:
                result, left = np.where(came, value, result), left & ~came
        return None if left.any() else result

    def _operand(self, operand: tuple[str, str]) -> np.ndarray | None:
        name, swizzle = operand
        value = self._values.get(name)
        if value is None or not swizzle:
            return value
        return value[[min("xyzw".index(letter), len(value) - 1) for letter in swizzle]]

    def _evaluate(self, instruction: _Instruction) -> np.ndarray | None:
        operation, zeros = instruction.operation, np.zeros((instruction.components, self.threads.size), np.uint32)
        if operation == "load_const":
            words = instruction.text.partition(")")[0].strip(" (").split(", ")
            numbers = [int(word.split()[0], 16) & 0xFFFFFFFF if "0x" in word else word == "true" for word in words]
            return zeros + np.array(numbers, np.uint32)[:, None]
        if operation in ("@load_local_invocation_id", "@load_workgroup_id"):
            zeros[0] = self.threads if "local" in operation else self._groups
            return zeros
        operands = [self._operand(operand) for operand in instruction.operands]
        is_known = all(operand is not None for operand in operands)
        is_from_preamble = operation == "@load_const_ir3" and instruction.operands[0][0] in self._values
        if operation.startswith("vec") or is_from_preamble:
            return np.concatenate(operands) if is_known else None
        if operation in _UNIFORMS:
            return zeros + 1
        if operation == "inot":  # of a truth value, which is 0 or 1 here
            return zeros + (operands[0] == 0) if is_known else None
        function = _OPERATIONS.get(operation.removesuffix("32"))
        return function(*operands).astype(np.uint32) if function and is_known else None
