"""Tells which landmarker a file is for."""

from .face_landmarker import FaceLandmarker
from .hand_landmarker import HandLandmarker
from .landmarker import Landmarker
from .network import Source
from .pose_landmarker import PoseLandmarker


def landmarkers_for(source: Source) -> list[type[Landmarker]]:
    """The classes that take this bundle or landmark model. Only a bundle for several subjects has more than one."""
    return [kind for kind in (FaceLandmarker, HandLandmarker, PoseLandmarker) if kind._takes(source)]
