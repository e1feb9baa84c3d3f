"""One model's output is the next one's input, and stays on the GPU. Both have the shape (1, H, W, C).

python examples/chained_models.py enhancer.tflite selfie_segmentation.tflite
"""

import sys

import numpy as np

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType

IN_A_TEXTURE = ObjectDef(DataType.FLOAT32, DataLayout.BHWC4, ObjectType.OPENGL_TEXTURE, user_provided=False)

first_gpu = glinfer.GpuDelegate()
second_gpu = glinfer.GpuDelegate(first_gpu.context)  # objects do not cross between unrelated contexts
first = glinfer.Interpreter(sys.argv[1], experimental_delegates=[first_gpu])
second = glinfer.Interpreter(sys.argv[-1], experimental_delegates=[second_gpu])
first.allocate_tensors()
second.allocate_tensors()

first_gpu.set_output_object(0, None, IN_A_TEXTURE)
between = first_gpu.get_output_object(0)
fits = between.shape == tuple(second.get_input_details()[0]["shape"])
if fits:
    second_gpu.set_input_object(0, between)
else:
    second_gpu.set_input_object(0, None, IN_A_TEXTURE)

details = first.get_input_details()[0]
first.set_tensor(details["index"], np.full(details["shape"], 0.5, np.float32))
first.invoke()
if not fits:
    glinfer.image_to_tensor(
        between.object, second_gpu.get_input_object(0), channels="rrr" if between.shape[3] == 1 else None
    )
second.invoke()

print(f"mean output: {second.get_tensor(second.get_output_details()[0]['index']).mean():.6f}")
print(
    f"bytes through the host between them: {first_gpu.report().bytes_downloaded + second_gpu.report().bytes_uploaded}"
)
