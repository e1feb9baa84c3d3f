"""The array API standard against NumPy. Every program is folded from constants, and a share runs on the GPU."""

import numpy as np
import pytest

from glinfer.pipelines import xp
from support.array_programs import assert_as_numpy, batches, folded, on_gpu
from support.gpu import share


def each(template, *choices):
    """Fills each {} of the template with every word of its choice."""
    programs = [template]
    for words in choices:
        programs = [program.replace("{}", word, 1) for program in programs for word in words.split()]
    return programs


def lines(text):
    return [program.strip() for line in text.strip().splitlines() for program in line.split("  ") if program.strip()]


ELEMENTARY = "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 sin sinh sqrt tan tanh"
UNARY = "abs ceil floor round trunc negative positive sign square isfinite isinf isnan signbit conj real imag"
BINARY = "add subtract multiply divide floor_divide remainder maximum minimum"
COMPARISONS = "equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor"
TYPES = "bool int8 uint8 int16 uint16 int32 int64 float16 float32 float64"

ELEMENTWISE = [
    *each("xp.{}({})", ELEMENTARY, "f special j"),
    *each("xp.{}({})", UNARY, "f special i u c s"),
    *each("xp.{}({})", "reciprocal logical_not", "f special"),
    *each("xp.{}({})", "bitwise_invert logical_not isnan", "b wide u"),
    *each("xp.{}({})", f"{BINARY} {COMPARISONS}", "f,g i,j u,c u,u[0] u,7 2.5,i s,n h,h[0]"),
    *each("xp.{}(special, special[:, None])", f"{BINARY} {COMPARISONS}".replace("floor_divide", "")),
    *each("xp.{}({})", COMPARISONS, "b,p wide,wide[:,None] u,300 c,-200"),
    *each("xp.{}({})", "add multiply maximum minimum", "b,p wide,3 w,w c,c"),
    *each("xp.{}({})", "atan2 hypot logaddexp copysign nextafter", "f,g s,2 special,special[:,None]"),
    *each("xp.pow({})", "abs(f),g f,2 f,j i,j u,2 2,f special,special[:,None]"),
    *each("xp.bitwise_{}({})", "and or xor", "i,j u,c b,p wide,n t,b"),
    *each("xp.bitwise_{}_shift({})", "left right", "i,j u,3 c,2 wide,31 wide,32 1,j"),
    *each("xp.clip({})", "f,-1,1 f,g,2 i,min=0 u,max=99 special,-1,1 f,-1,special[0] u,-5,300 f"),
    *each("xp.where({})", "b,f,g p,1,0.5 t,u,c b,i,0 p,b,False special>0,special,0"),
    *each("xp.astype({}, xp.{})", "abs(f) i u c b h", TYPES),
    *each("i {} j", "+ - * / // % ** & | ^ << >> < <= > >= == !="),
    *each("3 {} j", "+ - * / // % ** & | ^ << >> < == "),
    *each("np.arange(1, 6) {} j", "+ - * / // % ** & | ^ << >> < == !="),
    *each("i {}= j; i", "+ - * // % ** & | ^ << >>"),
    *lines("""
        -f, +f, abs(f), ~i  np.exp(f), np.arctan2(f, g), np.rint(f)  np.float32(2) * f  f /= g; f  u += u; u  s += 1; s
        xp.astype(special, xp.bool)  (u + u) // 2  (c * c) < 0  -u > 5  xp.astype(h + 1000, xp.float32)  ~u >> 1
        xp.astype(xp.astype(f, xp.float16), xp.float32)  xp.isnan(xp.log(f))  xp.isinf(1 / (f * 0))
        xp.signbit(-special[1:])  wide // 7, wide % 7, wide // -7, wide % -7
    """),
]

REDUCTIONS = [
    *each(
        "xp.{}({})", "sum prod max min mean any all argmax argmin count_nonzero", "f i c[0,:4] b s special gaps,axis=1"
    ),
    *each("xp.{}(f, axis={})", "sum prod max min mean any all var std count_nonzero", "-1 (0,2) () 1,keepdims=True"),
    *each("xp.{}({})", "argmax argmin", "i,axis=0 i,axis=-1,keepdims=True f,keepdims=True b,axis=1 wide gaps,axis=0"),
    *each("xp.{}({})", "var std", "i f,correction=1 s gaps,axis=1"),
    *each("xp.{}({})", "sum prod", "u,dtype=xp.uint8 j,dtype=xp.float32 f[:0] i[:,:0],axis=1 b,dtype=xp.bool wide"),
    *each("xp.{}({})", "max min", "wide special[1:3] special[2:3] gaps,axis=0,keepdims=True"),
    *each("xp.{}({})", "any all count_nonzero", "b[:0] f[:,:0],axis=1"),
    *each("xp.cumulative_{}({})", "sum prod", "v f,axis=1 i,axis=-1,include_initial=True p u,axis=0,dtype=xp.uint8 s"),
    *each("xp.cumulative_{}({})", "sum prod", "gaps,axis=1 v[:0],include_initial=True"),
    *each("xp.diff({})", "f i,axis=1,n=2 b u v,prepend=v[:2],append=v v,n=0 v,prepend=0 f,append=s"),
    *each("xp.{}({})", "sort", "f i,axis=0 u b special gaps wide h v[:1]"),
    *each("xp.argsort({}, stable=True)", "f i,axis=1 u b special gaps wide"),
    *each(
        "xp.searchsorted({}, side={})", "xp.sort(v),f xp.sort(k),i xp.sort(special),special v[:0],v", "'left' 'right'"
    ),
    *lines("""
        xp.searchsorted(v, s, sorter=xp.argsort(v))  xp.searchsorted(xp.sort(p), b)  xp.searchsorted(xp.sort(k), 0.5)
        f @ f.mT  f @ v  v @ f.mT  v @ v  i @ i.mT  u @ u.T  b @ p  f[:, None] @ f.mT  i @ v  g @ g.T  h @ h.T
        f[..., :0] @ f.mT[:, :0]  np.ones((4, 3), np.float32) @ f  f @ np.eye(5)  m = f[0, :, :3]; m @= m; f
        xp.vecdot(f, v)  xp.vecdot(i, j, axis=-2)  xp.tensordot(f, f[0])  xp.tensordot(v, v, axes=0)
        xp.tensordot(i, i, axes=([0, 2], [0, -1]))  xp.tensordot(f, v, axes=1)  xp.tensordot(f, f, axes=3)
        xp.tensordot(f, g, axes=(1, 0))  f.sum(1), f.mean(), f.max(axis=0), i.argmin(), b.any(), f.clip(0, 1)
    """),
]

MANIPULATION = [
    *each("xp.{}({})", "zeros_like ones_like", "f b s u,dtype=xp.float32"),
    *each("xp.{}({})", "tril triu", "f u,k=1 b,k=-1 gaps"),
    *each("xp.flip({})", "f u,axis=0 b,axis=(0,-1) s"),
    *each("xp.roll({})", "f,2 u,-1,axis=1 i,(1,7),axis=(0,2) b,1,axis=(0,1) v,n s,1 f,(1,2),axis=(2,2)"),
    *each("xp.repeat({})", "f,2 u,[1,0,2],axis=0 b,3,axis=-1 s,2"),
    *each("xp.tile({})", "f,(2,) v,(2,1,3) b,(1,2,1) s,(3,) s,() v,2"),
    *each("xp.reshape({})", "f,(-1,) u,(5,3) s,(1,1) b,(5,-1) f[:1,:1,:1],() f,(1,2,1,3,1,5,1)"),
    *each("xp.{}({})", "concat stack", "[f,f] [f,i],axis=-1 [u,c],axis=1 [b,b],axis=0 (v,)"),
    *lines("""
        xp.arange(5) + v  xp.arange(1, 2, 0.25)  xp.arange(4, dtype=xp.uint8)  xp.linspace(0, 1, 5, endpoint=False) * v
        xp.eye(3, 5, k=1) * f  xp.ones((2, 1)), xp.zeros(3, dtype=xp.bool)  xp.full((2, 2), s)  xp.full(3, 7)
        xp.full_like(u, 9)  xp.full_like(f, n)  xp.empty((2, 3)) [:0].sum(), xp.empty_like(f)[:0].sum()
        xp.asarray([s, 1, n])  xp.asarray([[s, s], [1.5, s]])  xp.asarray(i, dtype=xp.float32)  xp.asarray([v, v])
        xp.meshgrid(v, v[:2])  xp.meshgrid(k, k[:2], k[:3], indexing='ij')  xp.linspace(s, 2, 4)
        xp.from_dlpack(f)  xp.from_dlpack(np.arange(3))  f.to_device(f.device)
        xp.broadcast_to(g, (2, 3, 4))  xp.broadcast_to(t, (2,))  xp.broadcast_arrays(g, p, n)
        xp.concat([f, v], axis=None)  xp.concat([v[:0], v])  xp.stack([s, n])  xp.expand_dims(f, axis=-1)
        xp.expand_dims(s, axis=0)  xp.squeeze(g, axis=1)  xp.squeeze(g[None], axis=(0, -1))  xp.unstack(i, axis=-2)
        xp.permute_dims(f, (2, 0, 1))  xp.moveaxis(b, 0, -1)  xp.moveaxis(f, (0, 1), (-1, 0))  xp.matrix_transpose(u)
        xp.take(f, k, axis=1)  xp.take(v, k)  xp.take(b, j, axis=-1)  xp.take(u, n, axis=0)  xp.take(wide, k)
        xp.take_along_axis(f, xp.argsort(i, stable=True), axis=-1)  xp.take_along_axis(u, j, axis=1)
        xp.take_along_axis(b, k[None, :, None], axis=1)  xp.take(special, xp.arange(13)[::-1])
    """),
]

KEYS = """
    0 -1,2 1,2,3 ... () :,1 ...,-2 None ...,None,1:4 ::-1 :,::2,::-2 :,5:0:-1,-9:9 1:,:2,3: 0,None,:,None n :,n,1 k
    :,k k,k k,:,k 0,:,k :,k[:2,None],k k,...,k k,None,k :,[2,0] [1,0],1,[4,4] ...,np.array([True,False]*2+[True])
    np.eye(2,3,dtype=bool) n,n,n :,j-1,::-1 ...,u[0]%5 :,k,...,k
"""

INDEXING = [
    *each("{}[{}]", "f b", KEYS),
    *each("f[{}] = {}; f", KEYS, "7 s"),
    *each("i[{}] += 100; i", KEYS),
    *lines("""
        s[()], s[...], s[None]  s[...] = 2; s  s[()] = n; s  f[:, 1] = v; f  f[..., ::2] = g; f  i[0] = f[1]; i
        v[k] = xp.arange(4); v  u[1:] = u[:-1]; u  v[::-1] = v; v  b[0] = p; b  f[b] = 0; f  f[f > 0] = s; f
        f[b[..., 0]] = v; f  v[p] = v[:1]; v  v[:2] = [s, 1]; v  v[:] = v[None] * 2; v  f[0, :0] = 1; f  f[t] = 1; f
        f[:, b[0]] = 0; f  f[0, :, p] = s; f  f[..., p] = g; f
        f[b[..., 0], 1] = 0; f  wide[k] = wide[2]; wide  special[::2] = 1; special
        y = f[0]; y += 1; f  y = f[0]; f *= 2; y  y = f.mT; y[0, 1] = 9; f  y = f.reshape(-1); y[::4] = 0; f
        y = f.mT.reshape(-1); y[0] = 9; f  y = f[k]; y += 1; f  y = v[0]; v[0] = 9; y  y = f[0][1]; y[2] = 9; f
        y = f[0].reshape(-1); y[0] = 9; f  y = f[:, 1:][..., None]; y += 1; f  y = xp.flip(v); y[0] = 9; v
        y = xp.expand_dims(f[:, 1], axis=0); y += 1; f  y = xp.squeeze(f[:, :1], axis=1); y += 1; f
        y = f[..., ::2].reshape(6, 3); y += 1; f
        y = xp.asarray(v); y += 1; v  y = xp.asarray(v, copy=True); y += 1; v  y = +v; y += 1; v
        y = xp.astype(v, xp.float32, copy=False); y += 1; v  y = xp.astype(v, xp.float32); y += 1; v
        y = xp.broadcast_to(v, (2, 5)); v += 1; y  y = xp.roll(v, 0); y += 1; v  y = xp.unstack(f)[1]; y += 1; f
        y = xp.zeros((3, 5)); y[1] = v; y[:, 0] += g[:, 0]; y  y, z = f[0], f[:, 0]; y += 1; z *= 2; f, y, z
        y = xp.stack([v]); y += 1; v  y = xp.tile(v, 1); y += 1; v  y = xp.full(5, v); y += 1; v  [row for row in g]
        y = xp.meshgrid(v)[0]; y += 1; v  y = xp.asarray([v]); y += 1; v  y = xp.roll(v, (), axis=()); y += 1; v
    """),
]

PROGRAMS = [*ELEMENTWISE, *REDUCTIONS, *MANIPULATION, *INDEXING]


@pytest.mark.parametrize("programs", [ELEMENTWISE, REDUCTIONS, MANIPULATION, INDEXING])
def test_constants_are_folded_as_numpy_computes(programs):
    for program in programs:
        assert_as_numpy(program, folded(program))


@pytest.mark.parametrize("programs", batches(share(PROGRAMS, 24)))
def test_the_gpu_computes_as_numpy_does(context, programs):
    for program, got in zip(programs, on_gpu(context, programs), strict=True):
        assert_as_numpy(program, got)


def test_a_descending_sort_is_stable_and_puts_nan_first(context):
    order, values = on_gpu(context, ["xp.argsort(k, descending=True)", "xp.sort(gaps[0], descending=True)"])
    assert order.tolist() == [0, 3, 2, 1]
    np.testing.assert_array_equal(values, [np.nan, np.nan, 3, 1, 0])


def test_what_the_namespace_says_about_types():
    info = xp.__array_namespace_info__()
    assert info.capabilities()["data-dependent shapes"] is False
    assert info.devices() == [info.default_device()] == [xp.zeros(1).device]
    assert info.default_dtypes()["indexing"] == xp.argmax(xp.zeros(1)).dtype
    assert [*info.dtypes(kind="unsigned integer")] == ["uint8", "uint16"]
    assert xp.result_type(xp.uint8, xp.int8) == xp.int16 and xp.result_type(xp.int32, xp.float32) == xp.float32
    assert xp.can_cast(xp.uint8, xp.int32) and not xp.can_cast(xp.float32, xp.int32)
    assert xp.isdtype(xp.uint8, ("bool", "integral")) and not xp.isdtype(xp.bool, "numeric")
    assert xp.finfo(xp.float64).bits == xp.iinfo(xp.int64).bits == 32
