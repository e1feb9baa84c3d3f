"""The translators, one module for each family of ONNX ops."""

from . import (  # noqa: F401
    attention,
    constants,
    control,
    convolutions,
    detection,
    elementwise,
    indexing,
    matrices,
    movement,
    norms,
    pooling,
    quantisation,
    recurrent,
    reductions,
    resize,
    sampling,
    sequences,
    spectra,
)
