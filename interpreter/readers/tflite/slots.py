"""Where the fields of the schema's tables are."""

from typing import TYPE_CHECKING


class _Slots:
    """The slots of one of the schema's tables, by the names of its fields."""

    def __init__(self, fields: str) -> None:
        vars(self).update((name, slot) for slot, name in enumerate(fields.split()))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> int: ...


MODEL = _Slots("version operator_codes subgraphs description buffers metadata_buffer metadata signatures")
SUBGRAPH = _Slots("tensors inputs outputs operators")
TENSOR = _Slots("shape type buffer name quantization is_variable sparsity shape_signature has_rank variants external")
QUANTIZATION = _Slots("min max scale zero_point details_type details axis")
BUFFER = _Slots("data offset size")
CODE = _Slots("deprecated_builtin_code custom_code version builtin_code")
OPERATOR = _Slots(
    "code inputs outputs options_type options custom_options custom_format mutating intermediates"
    " custom_offset custom_size options2_type options2"
)
SIGNATURE = _Slots("inputs outputs key deprecated_tag subgraph")
