"""Steps that write a tensor in any format. They need only the limits of a device, not a context."""

from ..core.errors import ArgumentError
from ..core.limits import DeviceLimits
from ..core.plan import (
    ALIGNMENT,
    Access,
    Buffer,
    Origin,
    Program,
    Range,
    Slot,
    Step,
    StepKind,
    TextureUse,
    Uniform,
    aligned,
)
from ..core.shaders import render
from .endpoints import SHADERS, Endpoint, block_room, readings
from .formats import Format, quads
from .object_def import DataType

_GROUP = 128
#: What a conversion saturates to. Those of INT32 are the nearest that a float32 holds.
_BOUNDS = {DataType.UINT8: (0, 255), DataType.INT8: (-128, 127), DataType.INT32: (-(2**31) + 256, 2**31 - 256)}


def conversion_steps(label: str, source: Endpoint, target: Endpoint, limits: DeviceLimits) -> list[Step]:
    """Makes `target` hold the values of `source`, which has as many elements."""
    old, new = source.format, target.format
    if old.size and _is_plain_copy(old, new):
        ends = Range(source.owner, 0, old.nbytes), Range(target.owner, 0, new.nbytes, written=True)
        return [Step(StepKind.COPY, label, ranges=ends)]
    return conversion_dispatches(label, source, target, limits)


def conversion_dispatches(label: str, source: Endpoint, target: Endpoint, limits: DeviceLimits) -> list[Step]:
    """The same by a shader, even where a copy would do."""
    old, new = source.format, target.format
    stays_whole = not old.is_float and not new.is_float and old.scale == new.scale
    texture = new.texture
    if texture and texture.is_external:
        raise ArgumentError(f"{label}: expected a texture that can be written, but got an external one")
    if not new.size:
        return []
    views = readings(source, 0, new.size, limits)
    image = texture if texture and texture.is_storable and len(views) == 1 else None
    staging = Buffer(aligned(new.nbytes, 4)) if texture and not image else None
    order = new.order(texture.texel.channels if texture and staging else 4)
    count = 4 * image.width * image.height * image.layers if image else new.stored_size

    group = min(_GROUP, limits.max_invocations)
    quad_bytes = 4 * new.item_bytes
    most = aligned(min(limits.max_groups * group, block_room(limits) // quad_bytes) + 1, ALIGNMENT // quad_bytes)
    most -= ALIGNMENT // quad_bytes  # so that every part begins where a block may
    parts = [(first, min(most, quads(count) - first)) for first in range(0, quads(count), most)]
    spans = (order.indices(4 * first, 4 * (first + size)) for first, size in parts)
    passes = [views if len(views) == 1 else readings(source, *span, limits) or views[:1] for span in spans]
    block = len(views[0].ranges)
    shader = render(
        SHADERS / "convert.glsl",
        source=old,
        target=new,
        image=image,
        order=order,
        count=count,
        bounds=_BOUNDS.get(new.data_type),
        group=group,
        block=block,
        image_unit=len(views[0].textures),
        in_passes=any(len(part) > 1 for part in passes),
        vectors=1 + quads(len(views[0].uniforms)),
        value_type="int" if stays_whole else "float",
    )

    steps = []
    for (first, size), part_views in zip(parts, passes, strict=True):
        for number, (ranges, textures, uniforms) in enumerate(part_views):
            if image:
                textures += (_use(target, Access.IMAGE),)
            else:
                length = min(size * quad_bytes, aligned(new.nbytes, 4) - first * quad_bytes)
                ranges += (Range(staging or target.owner, first * quad_bytes, length, written=True),)
            shift = Uniform() if image else Uniform(0, Origin.SHIFT, block)
            words = (Uniform(first), Uniform(size), shift, Uniform(number), *uniforms)
            groups = Uniform(-(-size // group)), Uniform(1), Uniform(1)
            steps.append(Step(StepKind.DISPATCH, label, Program(shader), groups, ranges, textures, words))
    if texture and staging:
        pixels = Uniform(texture.texel.pixel_format), Uniform(texture.texel.pixel_type)
        whole = Range(staging, 0, staging.size)
        steps.append(Step(StepKind.UPLOAD, label, None, pixels, (whole,), (_use(target, Access.TARGET),)))
    return steps


def _use(end: Endpoint, access: Access) -> TextureUse:
    assert isinstance(end.owner, Slot)
    return TextureUse(end.owner, access)


def _is_plain_copy(old: Format, new: Format) -> bool:
    """Padding rules it out, since it has to be written as zero."""
    same_values = (old.data_type, old.scale, old.zero_point) == (new.data_type, new.scale, new.zero_point)
    unpadded = not (old.texture or new.texture) and old.stored_size == old.size and old.nbytes % 4 == 0
    return same_values and unpadded and old.order() == new.order()
