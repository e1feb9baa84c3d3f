"""The PyTorch peer: the same architecture through `torch.compile`, replayed from a CUDA graph, with TF32 off."""

import torch

from . import decoder
from .architectures import ARCHITECTURES, Example, build
from .workload import Workload


def example_for(workload: Workload) -> Example | None:
    """By the file's name, which starts with its architecture's."""
    stem = workload.path.stem
    if stem.startswith(decoder.NAME) and workload.signature in decoder.TOKENS:
        return Example(decoder.Decoder().eval(), decoder.example_inputs(workload.signature))
    return next((build(name) for name in ARCHITECTURES if stem.startswith(name)), None)


@torch.no_grad()
def measure(workload: Workload) -> float | None:
    if not torch.cuda.is_available() or not (example := example_for(workload)):
        return None
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    dtype = getattr(torch, workload.precision)
    module = torch.compile(example.module.to("cuda", dtype), options={"freezing": True})
    inputs = [tensor.to("cuda", dtype if tensor.is_floating_point() else None) for tensor in example.inputs]

    # The first runs compile and pick kernels, so they must come before the capture and off the default stream.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            module(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = module(*inputs)

    def stream() -> torch.Tensor:
        for on_gpu, on_host in zip(inputs, example.inputs, strict=True):
            on_gpu.copy_(on_host)
        for _ in range(workload.runs):
            graph.replay()
        return output.cpu()

    return workload.milliseconds(stream)
