"""Checks of plain arguments, whose errors name what was expected and what came."""

from typing import Any

import numpy as np

from .errors import ArgumentError


def check_flags(**flags: Any) -> None:
    """Raises for text, since "no" and "false" would count as true."""
    for name, given in flags.items():
        if isinstance(given, str):
            raise ArgumentError(f"expected {name} to be True or False, but got {given!r}")


def checked_pair(name: str, given: Any) -> list[int]:
    is_pair = isinstance(given, list | tuple) and len(given) == 2
    if not is_pair or not all(isinstance(each, int | np.integer) and each > 0 for each in given):
        raise ArgumentError(f"expected {name} to be two whole numbers above 0, but got {given!r}")
    return [int(each) for each in given]


def checked_count(name: str, given: Any, most: int, least: int = 1) -> int:
    if not isinstance(given, int | np.integer) or not least <= given <= most:
        raise ArgumentError(f"expected {name} to be a whole number from {least} to {most}, but got {given!r}")
    return int(given)


def checked_share(name: str, given: Any) -> float:
    if not isinstance(given, int | float | np.integer | np.floating) or not 0 <= given <= 1:
        raise ArgumentError(f"expected {name} to be a number from 0 to 1, but got {given!r}")
    return float(given)
