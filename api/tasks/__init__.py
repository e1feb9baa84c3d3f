"""Ready tasks: a frame goes in, and a named result in the frame's pixels comes out."""

from .classifier import Classes, Classifier
from .detector import Detector
from .face_landmarker import FaceLandmarker
from .hand_landmarker import HandLandmarker
from .image_to_image import ImageToImage, Rendering
from .landmarks import Landmarks
from .loading import load
from .objects import Objects
from .pose_landmarker import PoseLandmarker
from .segmenter import Segmentation, Segmenter
from .task import Task
from .tracker import Tracker

__all__ = [
    "Classes",
    "Classifier",
    "Detector",
    "FaceLandmarker",
    "HandLandmarker",
    "ImageToImage",
    "Landmarks",
    "Objects",
    "PoseLandmarker",
    "Rendering",
    "Segmentation",
    "Segmenter",
    "Task",
    "Tracker",
    "load",
]
