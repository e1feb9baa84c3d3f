"""What the keys switch."""

import enum
from dataclasses import dataclass


class Background(enum.StrEnum):
    BLUR = "blur"
    REPLACE = "replace"
    KEEP = "keep"

    @property
    def next(self) -> "Background":
        members = list(Background)
        return members[(members.index(self) + 1) % len(members)]


@dataclass(frozen=True)
class Settings:
    """Frozen, so that it can pass between threads with no lock."""

    background: Background = Background.BLUR
    faces: bool = True
    zero_copy: bool = True
    #: Shows the newest frame under an older frame's mask, in place of the frame that the mask was made from.
    live: bool = False
    overlay: bool = True
