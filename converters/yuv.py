"""The matrices that turn Y, U and V into RGB."""

from ..core.errors import ArgumentError

#: The shares of red and of blue in luma.
COLOR_SPACES = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
    "smpte240m": (0.212, 0.087),
    "fcc": (0.3, 0.11),
}


def yuv_to_rgb(color_space: str, full_range: bool, bits: int) -> list[float]:
    """Three rows, to be multiplied by (y, u, v, 1), each from 0 to 1."""
    if color_space not in COLOR_SPACES:
        raise ArgumentError(f"expected color_space to be one of {', '.join(COLOR_SPACES)}, but got {color_space!r}")
    red, blue = COLOR_SPACES[color_space]
    level = 2 ** (bits - 8) / (2**bits - 1)  # video levels are defined in 8 bits, and shifted for more
    black, luma_gain, chroma_gain = (0, 1, 1) if full_range else (16 * level, 1 / (219 * level), 1 / (224 * level))
    u_to_blue, v_to_red, green = 2 * (1 - blue) * chroma_gain, 2 * (1 - red) * chroma_gain, 1 - red - blue
    rows = (0, v_to_red), (-u_to_blue * blue / green, -v_to_red * red / green), (u_to_blue, 0)
    return [value for u, v in rows for value in (luma_gain, u, v, -black * luma_gain - (u + v) * 128 * level)]
