"""The fingerprint of a file is that of what LiteRT makes of it, for every op, and it changes with every option."""

import contextlib
import platform
import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from glinfer.core.errors import ModelError
from glinfer.delegate.litert.abi import address_of
from glinfer.delegate.litert.fingerprints import ExpectedModel
from glinfer.delegate.litert.mirror import OPTION_LAYOUTS
from glinfer.interpreter.graph.ops import DEFINITIONS
from glinfer.interpreter.readers.tflite.schema import OP_NAMES, options_table
from glinfer.native import ffi, lib
from support.cases import CASES
from support.commands import ROOT, call
from support.near_misses import edited
from support.oracle import oracle

#: Options that only repeat the types of the op's tensors, or that LiteRT does not read.
IDLE_OPTIONS = {"quantized_bias_type", "in_data_type", "out_data_type", "idx_out_type", "composite_attributes_format"}


class Matcher:
    """A delegate that only looks for each subgraph, and so needs no GPU."""

    def __init__(self, content):
        self.expected, self.outcomes = ExpectedModel(content), []
        self._callback = ffi.callback("TfLiteStatus(TfLiteContext *, TfLiteDelegate *)", self._offer)
        self._struct = ffi.new("TfLiteDelegate *", [ffi.NULL, self._callback])
        self._struct.flags = lib.kTfLiteDelegateFlagsAllowDynamicTensors

    def _offer(self, context, _):
        try:
            self.outcomes.append(self.expected.find_subgraph(context))
        except ModelError as error:
            self.outcomes.append(str(error))
        return lib.kTfLiteOk

    def _get_native_delegate_pointer(self):
        return address_of(self._struct)


def outcomes(known, given, **options):
    """The index or the refusal of each subgraph. There are none if LiteRT cannot load the model."""
    matcher = Matcher(known)
    with contextlib.suppress(ValueError, RuntimeError):
        oracle(given, experimental_delegates=[matcher], **options)
    return matcher.outcomes


def snake_case(name):
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


@pytest.mark.parametrize("compress", [False, True])
def test_every_case_is_known_again(compress):
    options = {"experimental_compress_quantization_zero_points": compress}
    found = {case.name: outcomes(case.content, case.content, **options) for case in CASES}
    assert {name: each for name, each in found.items() if each != list(range(len(each)))} == {}
    assert sum(map(bool, found.values())) > 0.95 * len(found)


def test_every_option_of_every_op_has_a_place():
    for code, kind in OP_NAMES.items():
        if kind in DEFINITIONS and (table := options_table(kind)):
            wanted = set(map(snake_case, vars(getattr(schema, table[0] + "T")()))) - IDLE_OPTIONS - {"quant_spec"}
            name, layout = OPTION_LAYOUTS.get(code, (kind, []))
            assert (name, {field for _, field in layout}) == (kind, wanted)


def another(field, value):
    if field in ("name", "container", "sharedName"):
        return b"other"
    if field in ("customOptions", "compositeAttributes"):  # a FlexBuffer is read from its end, so it stays valid
        return [0] * 8 + list(() if value is None else value)
    if isinstance(value, int):
        return type(value)(not value)
    return [1] if value is None else np.add(value, 1).tolist()


def first_uses():
    """For each kind of op with options: a model, and the op's subgraph and position in it."""
    uses = {}
    for case in CASES:
        for position, op in enumerate(case.builder.graph.ops):
            if (op.options or op.custom_options) and op.kind not in uses and outcomes(case.content, case.content):
                uses[op.kind] = case.content, position
    return uses


def test_a_change_to_any_option_is_refused():
    refused = 0
    for kind, (content, position) in first_uses().items():
        op = schema.ModelT.InitFromPackedBuf(content).subgraphs[0].operators[position]
        holder = "builtinOptions" if op.builtinOptions else "builtinOptions2" if op.builtinOptions2 else None
        for field in vars(getattr(op, holder)) if holder else ["customOptions"]:
            if snake_case(field) in IDLE_OPTIONS | {"quant_spec"}:
                continue

            def edit(model, holder=holder, field=field, position=position):
                op = model.subgraphs[0].operators[position]
                table = getattr(op, holder) if holder else op
                setattr(table, field, another(field, getattr(table, field)))

            if found := outcomes(content, edited(content, edit)):
                assert "other options for an op" in str(found[0]), (kind, field)
                refused += 1
    assert refused > 120


def test_another_custom_op_is_refused():
    content, _ = first_uses()["TFLite_Detection_PostProcess"]

    def rename(model):
        (code,) = (code for code in model.operatorCodes if code.customCode)
        code.customCode = "Another"

    assert "other options for an op" in outcomes(content, edited(content, rename))[0]


def change_sparse_indices(tensor):
    if tensor.sparsity:
        indices = tensor.sparsity.dimMetadata[-1].arrayIndices or tensor.sparsity.dimMetadata[1].arrayIndices
        indices.values = np.roll(indices.values, 1)


def change_block_size(tensor):
    if tensor.quantization and tensor.quantization.details:
        tensor.quantization.details.blockSize //= 2


@pytest.mark.parametrize(
    ("uses", "change"),
    [(lambda operand: operand.packing, change_sparse_indices), (lambda operand: operand.blocks, change_block_size)],
    ids=["sparse", "blockwise"],
)
def test_weights_that_are_packed_another_way_are_refused(uses, change):
    content = next(case.content for case in CASES if any(map(uses, case.builder._constants.values())))
    given = edited(content, lambda model: list(map(change, model.subgraphs[0].tensors)))
    assert "sparsity or quantisation for a tensor" in outcomes(content, given)[0]


#: The sizes and offsets that LiteRT's tflite/core/c/common.h has on 32-bit Arm.
ARM_LAYOUT = {
    "sizeof(TfLiteRegistration)": 48,
    "offsetof(TfLiteRegistration, builtin_code)": 20,
    "offsetof(TfLiteRegistration, inplace_operator)": 40,
    "sizeof(TfLiteTensor)": 64,
    "offsetof(TfLiteTensor, bytes)": 24,
    "offsetof(TfLiteTensor, is_variable)": 45,
    "offsetof(TfLiteTensor, sparsity)": 56,
    "offsetof(TfLiteNode, delegate)": 32,
    "sizeof(TfLiteDimensionMetadata)": 16,
    "offsetof(TfLiteDelegateParams, output_tensors)": 12,
    "offsetof(TfLiteContext, ReplaceNodeSubsetsWithDelegateKernels)": 32,
    "offsetof(TfLiteContext, PreviewDelegatePartitioning)": 76,
    "offsetof(TfLiteContext, GetModelMetadata)": 88,
    "offsetof(TfLiteDelegate, flags)": 24,
}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs a compiler with a 32-bit mode")
def test_the_structs_have_litert_s_layout_on_32_bit_arm(tmp_path):
    """With -malign-double, 32-bit x86 lays out structs as Arm does, so no cross compiler is needed."""
    checks = "".join(f'_Static_assert({what} == {size}, "{what}");\n' for what, size in ARM_LAYOUT.items())
    (tmp_path / "layout.c").write_text('#include "litert_abi.h"\n' + checks)
    flags = "-m32", "-malign-double", "-ffreestanding", "-fsyntax-only"
    call("gcc", *flags, "-I", ROOT / "native/plugin", tmp_path / "layout.c")


def test_python_passes_a_registration_of_litert_s_size():
    assert ffi.sizeof("TfLiteRegistration") == 10 * ffi.sizeof("void *") + 8
