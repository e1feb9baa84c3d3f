"""Ready tasks: a frame goes in, and a named result in the frame's pixels comes out."""

from .classifier import Classes, Classifier
from .detector import Detector
from .face_landmarker import FaceLandmarker
from .hand_landmarker import HandLandmarker
from .landmarks import Landmarks
from .loading import load
from .objects import Objects
from .pose_landmarker import PoseLandmarker
from .task import Task
from .tracker import Tracker

__all__ = [
    "Classes",
    "Classifier",
    "Detector",
    "FaceLandmarker",
    "HandLandmarker",
    "Landmarks",
    "Objects",
    "PoseLandmarker",
    "Task",
    "Tracker",
    "load",
]
