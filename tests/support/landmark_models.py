"""Stand-ins for MediaPipe's models, with their shapes. Detectors look for red, and landmark models for green."""

import io
import zipfile

import numpy as np

from .models import ModelBuilder
from .operands import f


def detector(side, strides, box, keypoints, black):
    """Each red cell of the finest grid gives a box of that side, and these key points, around its centre."""
    m = ModelBuilder()
    pixels, code = m.add(f(1, side, side, 3)), np.float32([0, 0, box, box, *np.ravel(keypoints)])
    codes, logits = [], []
    for stride in sorted(set(strides)):
        cells, anchors = m.op("AVERAGE_POOL_2D", pixels, window=stride, stride=stride), 2 * strides.count(stride)
        gains, biases = np.zeros((anchors, 1, 1, 3), np.float32), np.full(anchors, -50, np.float32)
        if stride == min(strides):
            gains[0, ..., 0] = 10 / (1 - black)
            biases[0] = -5 - black * gains[0, 0, 0, 0]
        logits.append(m.op("RESHAPE", m.op("CONV_2D", cells, gains, biases), np.int32([1, -1, 1])))
        rows = m.op("CONV_2D", cells, np.zeros((anchors * len(code), 1, 1, 3), np.float32), np.tile(code, anchors))
        codes.append(m.op("RESHAPE", rows, np.int32([1, -1, len(code)])))
    return m.build(*(m.op("CONCATENATION", *parts, axis=1) for parts in (logits, codes)))


class LandmarkModel:
    """Its points are `template` (P, 3 or more), moved by the centroid of the crop's green."""

    def __init__(self, side, template):
        self.m = m = ModelBuilder()
        self.pixels = m.add(f(1, side, side, 3))
        cells = m.op("AVERAGE_POOL_2D", self.pixels, window=4, stride=4)
        y, x = 4 * np.indices((side // 4, side // 4)) + 2
        green = np.stack([x, y, np.ones_like(x)])[..., None] * np.array([0, 1, 0]) / x.size
        moments, self._share = (
            self._dense(cells, part.reshape(len(part), -1), 1e-9) for part in (green[:2], green[2:])
        )
        moves = np.tile(np.eye(template.shape[1], 2), (len(template), 1))
        self.points = self._dense(m.op("DIV", moments, self._share), moves, template.ravel())
        self.logit = self._dense(self._share, [[2000]], -5)
        self.score = m.op("LOGISTIC", self.logit)

    def constant(self, values):
        return self._dense(self._share, np.zeros((np.size(values), 1)), np.ravel(values))

    def _dense(self, values, weights, bias):
        return self.m.op("FULLY_CONNECTED", values, np.float32(weights), np.float32(np.zeros(len(weights)) + bias))


def face_template(count):
    """It spans two thirds of the crop, with level eyes, so that the next region has the same size."""
    template = np.random.default_rng(0).uniform(-40, 40, (count, 3))
    template[:2], template[[33, 263]] = [(-64, -64, 0), (64, 64, 0)], [(-30, -20, 0), (30, -20, 0)]
    return template


def face_detector():
    return detector(128, (8, 16, 16, 16), 32, [(-5, 0), (5, 0), *[(0, 0)] * 4], black=-1)


def face_model(count=478):
    model = LandmarkModel(192, face_template(count))
    return model.m.build(model.points, model.logit)


def blendshape_model():
    """Its weights are the first 52 of the coordinates that it takes."""
    m = ModelBuilder()
    weights = m.op("FULLY_CONNECTED", m.add(f(1, 146, 2)), np.eye(52, 292, dtype=np.float32), np.zeros(52, np.float32))
    return m.build(m.op("RESHAPE", weights, np.int32([52])))


def bundle(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name + (".task" if member.startswith(b"PK") else ".tflite"), member)
    return content.getvalue()


def face_bundle():
    return bundle(
        face_detector=face_detector(), face_landmarks_detector=face_model(), face_blendshapes=blendshape_model()
    )
