"""One shader in the making: the accessor functions through which its kernel reaches tensors."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ....core.arrays import Array
from ....core.packing import Packing
from ....core.plan import TRANSFORM_SIZE
from ....core.sizes import divides, lifted, same
from ..ir.constants import Constant
from ..ir.index import Box, Index, as_index, flat_coordinates, flatten, unflatten, variable
from ..ir.module import FusionGroup
from ..ir.storage import Storage, StorageType
from ..ir.value import Counter, HaloTile, Parameter, StatusWord, TextureInput, Value
from ..ir.views import Reshape
from ..options import CompileOptions
from .access import Block, LayersUnit, TextureUnit, load_constant, load_half, load_parameter, pack_constant
from .printer import ProgramRecord, StorageArray, uniform_at

#: A constant of this size is worth a storage block of its own.
OWN_BLOCK_BYTES = 64 << 10


class Kernel(NamedTuple):
    """What a kernel's function returns. In `main`, GROUP is the work group's number and THREAD the thread's."""

    main: str
    threads: int
    groups: int
    #: Gives a box that holds all that the work groups from `first` to `last` compute, in the coordinates of `finish`.
    #: With it, a tensor that is larger than a storage block can be bound in parts.
    region: Callable[[int, int], Box]


class UniformUse(NamedTuple):
    """What a uniform holds: "first group", a block's "shift" or "stride", "transform", "parameter" or "counter"."""

    meaning: str
    #: The number of the block or texture.
    owner: int = 0
    #: Which of the transform's numbers, or of the caller's parameters.
    position: int = 0


class Shader:
    """Every value has an accessor, `vec4 name(int i0, ..., int s)`, which gives slice `s` of a pixel.

    If the value is stored, the accessor loads it. Otherwise it computes it by calling the accessors of its inputs, and
    that is all there is to a fused kernel. Calls must stay inside the value's shape, or come from `coordinates`.
    """

    def __init__(
        self, group: FusionGroup, storage: Mapping[Value, Storage], options: CompileOptions, in_parts: bool
    ) -> None:
        """`in_parts` says that the blocks may be bound from the middle of a tensor."""
        self._results = group.results
        self._storage = storage
        self._in_parts = in_parts
        self._own_block, self._spare_blocks = _constants_with_own_block(group, options.limits.max_storage_blocks)
        self.saves_registers = options.family.is_mobile
        self._constant_places: dict[Constant, tuple[str, int]] = {}
        self.uniforms: list[UniformUse] = []
        #: The storage blocks in the order of their bindings: tensors, results first; shared constants; other constants.
        self.blocks: list[Block] = []
        self.textures: list[TextureUnit] = []
        self.shared_constants: list[Constant] = []
        self.private_constants: list[tuple[Array, Packing | None]] = []
        self.private_bytes = 0
        self._keeps_packings = options.keeps_packings
        #: The values that the kernel has left in shared memory for a window to read.
        self.halo_tiles: dict[Value, HaloTile] = {}
        #: Those that the shader uses if the driver has them.
        self.optional_extensions: set[str] = set()
        #: A user's code. It comes ahead of the storage blocks, so it cannot name them.
        self.preamble = ""
        self._readable: set[Value] = set()
        self._definitions: list[str] = []
        self._vector_names: dict[Value, str] = {}
        self._scalar_names: dict[Value, str | None] = {}
        self._provided: set[Value] = set()
        #: For each accessor that has been defined, what `is_flat` said then.
        self._flat: dict[Value, bool] = {}
        for result in group.results:
            self._place_of(result)

    def computes(self, value: Value) -> bool:
        """Whether the value's accessor computes it from its inputs."""
        return value not in self._provided and (value in self._results or value not in self._storage)

    def may_load_ahead(self, value: Value) -> bool:
        """Whether it is safe and cheap to load any slice of the value before it is known to be needed."""
        is_loaded = not self.computes(value) and value not in self._provided
        return is_loaded and not (self._in_parts or self.saves_registers)

    def function(self, value: Value) -> str:
        """The name of the value's accessor, which is defined on first use."""
        if value not in self._vector_names:
            self._vector_names[value] = self._define(value, value.vector_type, "s", *self._vector_code(value))
            self._flat[value] = self.is_flat(value)
        return self._vector_names[value]

    def is_flat(self, value: Value) -> bool:
        """Whether the value's accessor needs only the number of a pixel, so that `coordinates` need not divide it."""
        values = [value]
        for each in values:
            if same(each.pixels, 1) or isinstance(each, Constant | Parameter):
                continue
            if not self._flat.get(each, True):
                return False
            if not self.computes(each):
                if each not in self._provided and self._storage[each].texture:
                    return False
            elif not each.keeps_pixels:
                return False
            else:
                values += (source for source in each.inputs if source not in values)
        return True

    def coordinates(self, value: Value, pixel: Index) -> list[Index]:
        """For the value's accessor, those of the pixel with this number."""
        return (flat_coordinates if self.is_flat(value) else unflatten)(pixel, value.shape[:-1])

    def vector(self, value: Value, at: Sequence[Index | str]) -> str:
        """GLSL for a slice. The last coordinate counts slices."""
        return f"{self.function(value)}({', '.join(map(str, at))})"

    def scalar(self, value: Value, at: Sequence[Index], *, has_offsets: bool = False) -> str:
        """GLSL for one element. The last coordinate counts channels. With `has_offsets`, those are parameters."""
        show = Index.with_offsets_as_parameters if has_offsets else as_index
        if value not in self._scalar_names:
            code = self._scalar_code(value)
            self._scalar_names[value] = code and self._define(value, value.scalar_type, "c", code, False)
        if name := self._scalar_names[value]:
            return f"{name}({', '.join(str(show(index)) for index in at)})"
        low, high = (lifted(max, end, 0) for end in (at[-1].low, at[-1].high))  # the caller has checked the range
        channel = Index(at[-1].expression, low, high)
        vector, lane = self.vector(value, [*map(show, [*at[:-1], channel // 4])]), str(show(channel % 4))
        return f"{vector}[{lane}]" if lane.isdigit() else f"lane_of({vector}, {lane})"

    def size_of(self, picture: Value) -> str:
        """GLSL for a picture's width and height, as an ivec2. Only the texture itself knows its own."""
        if isinstance(picture, TextureInput):
            return self._texture(picture).size
        return f"ivec2({as_index(picture.shape[2])}, {as_index(picture.shape[1])})"

    def filtered(self, picture: Value, point: str) -> str | None:
        """For an external texture, GLSL for the driver's bilinear sample at a point from 0 to 1. It needs no size."""
        unit = self._texture(picture) if isinstance(picture, TextureInput) else None
        return unit.filtered(point) if unit and unit.type.is_external else None

    def assertion(self, status: Value) -> str:
        """The name of a function `(value, failed, number)`, which gives `value` and reports `number` if it failed."""
        if status not in self._vector_names:
            self._vector_names[status] = "asserted"
            body = f"if (any(bvec4(failed))) {self._block(status).store_scalar()}\nreturn value;"
            for kind in ("vec4", "ivec4"):
                self.declare(_function(kind, "asserted", [f"{kind} value", "ivec4 failed", "int v"], body))
        return self._vector_names[status]

    def provide(self, value: Value, expression: str) -> None:
        """From here on, the value's accessor returns this expression, such as a sum that the kernel has accumulated."""
        self._provided.add(value)
        self._flat[value] = expression.isidentifier()  # a variable is the same at any coordinates
        self._scalar_names.pop(value, None)
        code = f"{value.vector_type} v = {expression};"
        self._vector_names[value] = self._define(value, value.vector_type, "s", code, True)

    def loop_bound(self, count: int | str) -> str:
        """GLSL for a loop's count. Mesa unrolls a loop whose count it knows, whatever that does to the registers."""
        code = count if isinstance(count, str) else str(as_index(count))
        return f"opaque({code})" if self.saves_registers else code

    def declare(self, code: str) -> None:
        self._definitions.append(code)

    def add_constants(self, packing: Packing) -> int:
        """Gives the index in `uvec4 constants[]` at which these bytes begin. Their number is a multiple of 16."""
        first, data = self.private_bytes // 16, packing.packed()
        self.private_constants.append((data, packing if self._keeps_packings else None))
        self.private_bytes += data.nbytes
        return first

    def place_of_constant(self, constant: Constant) -> tuple[str, int]:
        """The `uvec4` array that holds what `pack_constant` gives, and the index at which that begins.

        A large constant gets a block of its own if one is spare, which saves a copy of it on the host.
        """
        if constant not in self._constant_places:
            takes_spare = constant not in self._own_block and constant.data.nbytes >= OWN_BLOCK_BYTES
            if constant in self._own_block or (takes_spare and self._spare_blocks > 0):
                self._spare_blocks -= takes_spare
                self._constant_places[constant] = f"table{len(self.shared_constants)}", 0
                self.shared_constants.append(constant)
            else:
                self._constant_places[constant] = "constants", self.add_constants(pack_constant(constant))
        return self._constant_places[constant]

    def define_finish(self, like: Value) -> None:
        """Defines `finish(i0, ..., s, wanted)`, which runs the epilogue for a slice and stores it if it is wanted.

        The coordinates are those of `like`, which has the result's pixels and channels, perhaps in another shape.
        Its halves are `v = result_at(i0, ..., s)` and `store(i0, ..., s, v, wanted)`. Drivers move no load ahead of a
        store, so a thread with several slices to finish computes them all before it stores any.
        """
        (result,), parameters = self._results, _parameters(like, "s")
        position = like.position
        if like.shape != result.shape:
            position = self.coordinates(result, variable("pixel", result.pixels))
        computing = f"{_pixel(like)}return {self.vector(result, [*position, 's'])};"
        at = ", ".join(parameter.removeprefix("int ") for parameter in parameters)
        self.declare(_function(result.vector_type, "result_at", parameters, computing))
        self.define_store("store", result, like)
        self.declare(
            _function("void", "finish", [*parameters, "bool wanted"], f"store({at}, result_at({at}), wanted);")
        )

    def define_store(self, name: str, result: Value, like: Value | None = None) -> None:
        """Defines `name(i0, ..., s, v, wanted)`. A kernel with several outputs calls this for each."""
        like = like or result
        body = f"{_pixel(like)}if (!wanted) return;\n{self._place_of(result).store_slice()}"
        self.declare(_function("void", name, [*_parameters(like, "s"), f"{result.vector_type} v", "bool wanted"], body))

    def define_element_store(self, name: str, result: Value) -> None:
        """Defines `name(i0, ..., c, v)`, which stores one element of a result that lies in BHWC."""
        parameters = [*_parameters(result, "c"), f"{result.scalar_type} v"]
        self.declare(_function("void", name, parameters, self._block(result).store_scalar()))

    def define_reload(self, name: str, result: Value) -> None:
        """Defines `name(i0, ..., s)`, with which a thread loads a slice of a result that it has stored itself."""
        self._readable.add(result)
        body = f"{self._block(result).load_slice()}\nreturn v;"
        self.declare(_function(result.vector_type, name, _parameters(result, "s"), body))

    def define_word_load(self, value: Value) -> str | None:
        """Defines `uvec4 name(i0, ..., s)`, which loads eight channels at once, if the value is stored as float16.

        That changes the type of its block, so it has to come before any other use of the value.
        """
        storage = self.storage_behind(value)
        if not (storage and storage.type is StorageType.HALVES and divides(2, value.slices)) or self._in_parts:
            return None
        self.blocks.append(Block(storage, f"block{len(self.blocks)}", "", "", has_words=True))
        code = f"uvec4 v = {self.blocks[-1].word(value, variable('s', value.slices // 2))};"
        return self._define(value, "uvec4", "s", code, False)

    def storage_behind(self, value: Value) -> Storage | None:
        """Where the value lies, if it is stored or only gives another shape to the pixels of one that is."""
        while self.computes(value) and isinstance(value, Reshape) and same(value.channels, value.source.channels):
            value = value.source
        return None if self.computes(value) else self._storage.get(value)

    def program(self, kernel: Kernel, *, has_first_group: bool) -> ProgramRecord:
        first_group = self._uniform("first group") if has_first_group else ""
        arrays = [StorageArray(self._access(block), block.element_type, block.array) for block in self.blocks]
        names = [f"table{number}" for number in range(len(self.shared_constants))]
        arrays += [
            StorageArray("readonly ", "uvec4", name) for name in names + ["constants"] * bool(self.private_bytes)
        ]
        extensions = [(name, "enable") for name in sorted(self.optional_extensions)]
        extensions += [("GL_OES_EGL_image_external_essl3", "require")] * any(u.type.is_external for u in self.textures)
        textures, body = tuple(unit.declaration for unit in self.textures), "\n".join([*self._definitions, kernel.main])
        return ProgramRecord(
            int(kernel.threads),
            tuple(extensions),
            textures,
            tuple(arrays),
            len(self.uniforms),
            first_group,
            body,
            self.preamble,
        )

    def _access(self, block: Block) -> str:
        value = block.storage.value
        is_written = value in self._results or isinstance(value, StatusWord)
        return "" if value in self._readable else "writeonly " if is_written else "readonly "

    def _vector_code(self, value: Value) -> tuple[str, bool]:
        """The code, and whether it may leave something other than zero in the lanes past the last channel."""
        if isinstance(value, Constant):
            return self._constant_code(value), value.size == 1
        if isinstance(value, Parameter):
            first = len(self.uniforms)
            meaning = "counter" if isinstance(value, Counter) else "parameter"
            self.uniforms += [UniformUse(meaning, 0, value.first + i) for i in range(value.size)]
            return load_parameter(value, first), True
        if self.computes(value):
            return value.vector_code(self), True
        storage = self._storage[value]
        return self._place_of(value).load_slice(), storage.has_scalars or bool(storage.texture)

    def _constant_code(self, constant: Constant) -> str:
        if constant.size == 1:
            return f"{constant.vector_type} v = {constant.splat()};"
        return load_constant(constant, *self.place_of_constant(constant))

    def _scalar_code(self, value: Value) -> str | None:
        if isinstance(value, Constant) and value.storage_type == "float16" and value.size > 1:
            return load_half(value, *self.place_of_constant(value))
        if self.computes(value):
            return value.scalar_code(self)
        return None if value in self._provided or self._storage[value].texture else self._block(value).load_scalar()

    def _place_of(self, value: Value) -> Block | TextureUnit:
        return self._texture(value) if self._storage[value].texture else self._block(value)

    def _texture(self, value: Value) -> TextureUnit:
        storage, number = self._storage[value], len(self.textures)
        assert storage.texture
        for unit in self.textures:
            if unit.storage is storage:
                return unit
        transform = [self._uniform("transform", number, i) for i in range(TRANSFORM_SIZE * storage.texture.is_external)]
        kind = LayersUnit if storage.type is StorageType.LAYERS else TextureUnit
        self.textures.append(kind(storage, storage.texture, number, value in self._results, transform))
        return self.textures[-1]

    def _block(self, value: Value) -> Block:
        storage, number = self._storage[value], len(self.blocks)
        for block in self.blocks:
            if block.storage is storage:
                return block
        # A caller's buffer may begin anywhere, so its block begins at the aligned address before it.
        shift = f" + {self._uniform('shift', number)}" if self._in_parts or storage.has_scalars else ""
        is_strided = storage.type is StorageType.STRIDED
        stride = self._uniform("stride", number) if is_strided else str(as_index(storage.pixel_elements))
        self.blocks.append(Block(storage, f"block{number}", shift, stride))
        return self.blocks[-1]

    def _uniform(self, meaning: str, owner: int = 0, position: int = 0) -> str:
        self.uniforms.append(UniformUse(meaning, owner, position))
        return uniform_at(len(self.uniforms) - 1)

    def _define(self, value: Value, returns: str, last: str, code: str, needs_trim: bool) -> str:
        name = f"value{len(self._definitions)}"
        result = f"trim(v, {as_index(value.channels)} - s * 4)" if needs_trim and not value.has_whole_slices else "v"
        self.declare(_function(returns, name, _parameters(value, last), f"{code.rstrip()}\nreturn {result};"))
        return name


def _constants_with_own_block(group: FusionGroup, most_blocks: int) -> tuple[list[Constant], int]:
    """The largest shared constants, as far as blocks are left, and how many blocks are spare after them."""
    inputs = dict.fromkeys(source for member in group.members for source in member.inputs)
    constants = [value for value in inputs if isinstance(value, Constant) and value.size > 1]
    shared = sorted((constant for constant in constants if constant.is_shared), key=lambda c: -c.data.nbytes)
    spare = most_blocks - len(group.results) - sum(not isinstance(value, Constant) for value in group.reads)
    needs_private_block = len(shared) < len(constants) or len(shared) > spare
    spare = max(spare - needs_private_block, 0)
    return shared[:spare], spare - len(shared)


def _pixel(value: Value) -> str:
    return f"int pixel = {flatten(value.position, value.shape[:-1])};\n"


def _parameters(value: Value, last: str) -> list[str]:
    return [f"int i{axis}" for axis in range(len(value.shape) - 1)] + [f"int {last}"]


def _function(returns: str, name: str, parameters: list[str], body: str) -> str:
    indented = body.replace("\n", "\n    ")
    return f"{returns} {name}({', '.join(parameters)}) {{\n    {indented}\n}}\n"
