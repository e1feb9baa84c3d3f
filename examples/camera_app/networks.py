"""The models, and the two ways into and out of them: in GL objects, or through host memory."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType, OpenGlTexture

from .errors import AppError
from .faces import Box, anchor_centres, find_faces
from .graphics import Pixels, Size, Texture

_IN_A_BUFFER = ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO, user_provided=False)


class Network:
    """A model that takes an RGB picture, in the current context."""

    letterbox = False
    value_range = 0.0, 1.0

    def __init__(self, scope: ExitStack, path: Path) -> None:
        self._gpu = scope.enter_context(glinfer.GpuDelegate())
        self._net = glinfer.Interpreter(path, experimental_delegates=[self._gpu])
        inputs, self._outputs = self._net.get_input_details(), self._net.get_output_details()
        self._input_index = inputs[0]["index"] if inputs else -1
        self._shapes = [tuple(tensor["shape"].tolist()) for tensor in inputs + self._outputs]
        ends = [f"{tensor['dtype'].__name__} {tensor['shape'].tolist()}" for tensor in inputs + self._outputs]
        self._description = f"{path} has {', '.join(ends[: len(inputs)])} → {', '.join(ends[len(inputs) :])}"
        self._expect(all(tensor["dtype"] == np.float32 for tensor in inputs + self._outputs), "float32 tensors")
        self._expect(len(inputs) == 1 and _is_picture(self._shapes[0], 3), "one input of shape [1, H, W, 3]")
        self.size: Size = self._shapes[0][2], self._shapes[0][1]
        self._gpu.set_input_object(0, None, _IN_A_BUFFER)
        self._net.allocate_tensors()
        self._is_zero_copy = True
        #: From the input's pixels to those of the picture that was last fed.
        self._to_picture = np.eye(3)

    def feed_texture(self, picture: Texture) -> None:
        """Zero copy: one dispatch resizes and scales the picture into the buffer that the model reads."""
        if not self._is_zero_copy:
            self._gpu.set_input_object(0, None, _IN_A_BUFFER)
            self._is_zero_copy = True
        self._to_picture = glinfer.image_to_tensor(
            OpenGlTexture(picture.id),
            self._gpu.get_input_object(0),
            letterbox=self.letterbox,
            value_range=self.value_range,
        )

    def feed_pixels(self, pixels: Pixels) -> None:
        """The same on the CPU, as an app must when its runtime takes only host memory."""
        if self._is_zero_copy:
            self._gpu.set_input_object(0, None)
            self._is_zero_copy = False
        picture = Image.fromarray(pixels).convert("RGB")
        scale = np.divide(picture.size, self.size)
        if self.letterbox:
            scale[:] = scale.max()
        left, top = (picture.size - scale * self.size) / 2
        self._to_picture = np.array([[scale[0], 0, left], [0, scale[1], top], [0, 0, 1]])
        matrix = self._to_picture[:2].ravel().tolist()
        resized = picture.transform(self.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
        low, high = self.value_range
        self._net.set_tensor(self._input_index, np.asarray(resized, np.float32)[None] * ((high - low) / 255) + low)

    def run(self) -> None:
        self._net.invoke()

    def bytes_moved(self) -> int:
        """How many glinfer has copied to and from the host so far."""
        report = self._gpu.report()
        return report.bytes_uploaded + report.bytes_downloaded

    def _output(self, position: int) -> NDArray[np.float32]:
        return self._net.get_tensor(self._outputs[position]["index"])

    def _expect(self, is_met: bool, what: str) -> None:
        if not is_met:
            raise AppError(f"expected a {type(self).__name__.lower()} with {what}, but {self._description}")


class Segmenter(Network):
    """Gives a mask that is 1 on a person and 0 elsewhere."""

    def __init__(self, scope: ExitStack, path: Path) -> None:
        super().__init__(scope, path)
        self._expect(len(self._outputs) == 1 and _is_picture(self._shapes[1], 1), "one output of shape [1, H, W, 1]")
        self.mask_size: Size = self._shapes[1][2], self._shapes[1][1]

    def write_to(self, mask: Texture | None) -> None:
        """Where the next run puts the mask: a texture's red channel, or host memory."""
        self._gpu.set_output_object(0, OpenGlTexture(mask.id) if mask else None)

    def mask_pixels(self) -> Pixels:
        pixels = np.zeros((self.mask_size[1], self.mask_size[0], 4), np.uint8)
        pixels[..., 0] = np.rint(255 * self._output(0)[0, ..., 0].clip(0, 1))
        return pixels


class Detector(Network):
    """BlazeFace. Its outputs are small and are decoded by NumPy, so they come to the host on either path."""

    letterbox = True
    value_range = -1.0, 1.0

    def __init__(self, scope: ExitStack, path: Path) -> None:
        super().__init__(scope, path)
        self._anchors = anchor_centres(self.size)
        count = len(self._anchors)
        wanted = [(1, count, 16), (1, count, 1)]
        self._expect(self._shapes[1:] == wanted, f"BlazeFace's outputs, [1, {count}, 16] and [1, {count}, 1]")

    def faces(self) -> list[Box]:
        return find_faces(self._output(0)[0], self._output(1)[0, :, 0], self._anchors, self._to_picture)


def _is_picture(shape: tuple[int, ...], channels: int) -> bool:
    return len(shape) == 4 and (shape[0], shape[3]) == (1, channels)
