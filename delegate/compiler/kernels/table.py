"""The kernel of each primitive, and of a window that is a main value. The pointwise kernel computes all others."""

from ..codegen.dispatches import KernelWriter
from ..codegen.shader import Kernel, Shader
from ..ir.attention import Attention
from ..ir.dense import Dense
from ..ir.filters import PartialHistograms, SeparableFilter
from ..ir.module import FusionGroup
from ..ir.norms import ChannelMoments, GroupNorm, RowNorm
from ..ir.pictures import DrawMarks
from ..ir.products import Conv, MatMul, WinogradConv
from ..ir.recurrence import GruRecurrence, LstmRecurrence, RnnRecurrence
from ..ir.reductions import LowestKey, Reduce, Softmax
from ..ir.repeats import PlaceTile
from ..ir.scans import Scan
from ..ir.sorting import Merge, SegmentSort
from ..ir.stencils import TapStencil, UserKernel
from ..ir.suppression import SortedSuppression, Suppression
from ..ir.updates import UpdateInPlace
from ..ir.value import Value
from ..ir.windows import Sliding
from ..options import CompileOptions
from . import (
    attention,
    conv,
    dense,
    direct,
    draw,
    group_norm,
    histogram,
    lstm,
    place_tile,
    reduce,
    rnn,
    row_norm,
    scan,
    separable,
    softmax,
    sort,
    stencil,
    suppress,
    update,
    window,
    winograd,
)


def _product(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    write = direct.write if options.family.is_mobile else conv.write
    return write(group, shader, options)


KERNELS: dict[type[Value], KernelWriter] = {
    Conv: _product,
    MatMul: _product,
    WinogradConv: winograd.write,
    Sliding: window.write,
    Dense: dense.write,
    Attention: attention.write,
    RowNorm: row_norm.write,
    GroupNorm: group_norm.write,
    ChannelMoments: group_norm.write,
    UpdateInPlace: update.write,
    PlaceTile: place_tile.write,
    TapStencil: stencil.write,
    UserKernel: stencil.write,
    Reduce: reduce.write,
    LowestKey: reduce.write_lowest_key,
    Scan: scan.write,
    Softmax: softmax.write,
    LstmRecurrence: lstm.write,
    RnnRecurrence: rnn.write,
    GruRecurrence: rnn.write,
    SegmentSort: sort.write_segment_sort,
    Merge: sort.write_merge,
    Suppression: suppress.write,
    SortedSuppression: suppress.write_sorted,
    DrawMarks: draw.write,
    SeparableFilter: separable.write,
    PartialHistograms: histogram.write,
}
