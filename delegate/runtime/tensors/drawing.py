"""A tensor to a framebuffer or a texture."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from ....converters.colours import colour_table
from ....converters.draw_plan import Box, Style, drawing_plan, parameters
from ....converters.options import natural_range, numbers
from ....core.errors import ArgumentError, DeviceError
from ..gl.context import Context, context_for
from .handles import Name, OpenGlTexture, gl_name, whole_number
from .running import loaded, run_with
from .tensor import GpuTensor, check_reach, check_tensor
from .ties import count_traffic

#: GL's own viewports go no further.
_FARTHEST = 32767


def draw(
    tensor: GpuTensor,
    *,
    framebuffer: Name | None = None,
    texture: OpenGlTexture | None = None,
    viewport: Sequence[int] | None = None,
    alpha: float | None = None,
    value_range: Sequence[float] | None = None,
    colormap: str | ArrayLike | None = None,
    palette: str | ArrayLike | None = None,
    smooth: bool = False,
    flip: bool = False,
    mirror: bool = False,
    batch: int = 0,
    channel: int | None = None,
    channels_first: bool = False,
) -> None:
    """Shows a tensor of shape (B, H, W, C) as grey, RGB or RGBA. Its row 0 goes to row 0: the bottom of a window.

    - framebuffer, texture: what to draw into. By default, the framebuffer that is bound.
    - viewport: (x, y, width, height). By default all of a texture or of a framebuffer object that is named here, and
      otherwise GL's viewport.
    - alpha: blends over what is there, with this opacity times the picture's own. By default it replaces.
    - value_range: the values that show as black and white. By default 0 and 1, or the ends of a byte for integers.
    - colormap: for one channel: "heat", "rainbow", "signed", or evenly spaced RGB or RGBA colours.
    - palette: "distinct", or a colour for each class. One channel holds classes; of several, the largest is the class.
    - smooth: bilinear scaling, in place of the nearest pixel.
    - flip, mirror: reverse the rows; the columns.
    - batch, channel: which picture of the batch, and which one channel.

    Colours go from 0 to 1, or to 255 if they are uint8 or any is above 1. A palette repeats when it runs out.

    Up to four channels into an immutable RGBA texture with no blending take one dispatch. Anything else takes a
    dispatch at the tensor's size, and then one triangle. On ES that needs a format which the driver renders to, and
    `alpha` on 32F needs `GL_EXT_float_blend`.

    A framebuffer whose attachment is a texture other than a plain 2D one needs `viewport`. Of several draw buffers the
    first is drawn into, and GL leaves the others undefined. ES encodes the colours for an sRGB framebuffer, and desktop
    GL does not. An sRGB `texture` is refused.
    """
    check_tensor("tensor", tensor)
    if framebuffer is not None and texture is not None:
        raise ArgumentError("expected one of `framebuffer` and `texture`, but got both")
    if colormap is not None and palette is not None:
        raise ArgumentError("expected one of `colormap` and `palette`, but got both")
    if not isinstance(texture, OpenGlTexture | None):
        raise ArgumentError(f"expected `texture` to be an OpenGlTexture, but got {type(texture).__name__}")
    (opacity,) = (1.0,) if alpha is None else numbers("alpha", alpha, 1)
    if not 0 <= opacity <= 1:
        raise ArgumentError(f"expected an alpha from 0 to 1, but got {alpha}")
    ends = None if value_range is None else numbers("value_range", value_range, 2)
    if ends and abs(ends[1] - ends[0]) < 1e-30:
        raise ArgumentError(f"expected a value_range with two different ends, but got {value_range}")
    colours = colormap if palette is None else palette
    style = Style(
        whole_number("batch", batch, 0),
        None if channel is None else whole_number("channel", channel, 0),
        channels_first,
        b"" if colours is None else colour_table("colormap" if palette is None else "palette", colours),
        palette is not None,
        alpha is not None,
        smooth,
        flip,
        mirror,
    )
    target = texture if framebuffer is None else gl_name("framebuffer", framebuffer, least=0)
    box = None if viewport is None else _checked_viewport(viewport)
    context_for(tensor.home, may_switch=False).within(_draw, tensor, style, target, box, ends, opacity)


def _draw(
    context: Context,
    tensor: GpuTensor,
    style: Style,
    target: OpenGlTexture | int | None,
    viewport: Box | None,
    value_range: tuple[float, ...] | None,
    opacity: float,
) -> None:
    format, canvas = tensor.format_in(context, "tensor"), None
    if isinstance(target, OpenGlTexture):
        check_reach(context, "texture", target)
        canvas = target.describe(context, "texture")
        if style.blend and canvas.texel.name.endswith("32F") and not context.driver.blends_floats:
            raise DeviceError(f"blending into {canvas} needs GL_EXT_float_blend, which this context lacks: use 16F")
        if isinstance(tensor.object, OpenGlTexture) and tensor.object.id == target.id:
            canvas = canvas._replace(is_storable=False)  # so that all is read before any is written
    runner, (source, slot) = loaded(context, drawing_plan, format, style, canvas)
    low, high = value_range or natural_range(format)
    runner.set_parameters(0, parameters(viewport, canvas, low, high, opacity))
    if isinstance(target, OpenGlTexture):
        runner.bind_texture(slot, target.id)
    else:
        runner.bind_framebuffer(slot, target)
    run_with(runner, ((source, tensor.object),))
    count_traffic(tensor.ties, uploaded=tensor.host_bytes(format))


def _checked_viewport(viewport: Sequence[int]) -> Box:
    x, y, width, height = values = numbers("viewport", viewport, 4)
    if min(width, height) < 1 or not all(value.is_integer() and abs(value) <= _FARTHEST for value in values):
        raise ArgumentError(f"expected a viewport of whole pixels (x, y, width, height), but got {viewport!r}")
    return int(x), int(y), int(width), int(height)
