"""LiteRT as the judge of what is right."""

import numpy as np
from ai_edge_litert import interpreter as litert

#: As a fraction of the largest expected value, however small that is.
TOLERANCE = 2e-5
#: The same in float16 mode, where a stored value has 11 bits.
HALF_TOLERANCE = 3e-3


def oracle(content, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES", **options):
    """LiteRT's interpreter. `kernels` may also be BUILTIN_REF, or AUTO for XNNPACK."""
    resolver = litert.OpResolverType[kernels]
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver, **options)


def run(net, inputs):
    """One run of either library's interpreter, with all inputs and outputs in their order."""
    net.allocate_tensors()
    for detail, value in zip(net.get_input_details(), inputs, strict=True):
        net.set_tensor(detail["index"], value)
    net.invoke()
    return [net.get_tensor(detail["index"]) for detail in net.get_output_details()]


def assert_agree(got, want, steps=0, tolerance=TOLERANCE, scale=0):
    """Same shape and type; floats within `tolerance`, and integers within `steps`."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind in "fc":
        largest = np.abs(want[np.isfinite(want)]).max(initial=scale)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * float(largest))
    elif steps:
        np.testing.assert_allclose(got.astype(np.int64), want.astype(np.int64), rtol=0, atol=steps)
    else:
        np.testing.assert_array_equal(got, want)
