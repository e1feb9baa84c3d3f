"""Mesa's shader compilers for phone GPUs, with no such GPU.

Each driver runs over drm-shim, which stands in for the kernel: it compiles, and computes nothing. Debian builds these
drivers and their shims for arm64, so other machines run them under qemu.
"""

import hashlib
import json
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

HERE = Path(__file__).parent
SCRIPTS = HERE.parents[1] / ".ci"
TOOLS = Path(os.environ.get("GLINFER_DRIVERS_DIR") or platformdirs.user_cache_path("glinfer") / "drivers")
MESA = TOOLS / "mesa-arm64"
LIBRARIES = MESA / "usr/lib/aarch64-linux-gnu"
IS_EMULATED = platform.machine() != "aarch64"


class CompilerError(Exception):
    pass


class Statistics(NamedTuple):
    #: 32-bit registers for each invocation.
    registers: int = 0
    #: Instructions that store to private memory, and that load from it.
    spills: int = 0
    fills: int = 0
    instructions: int = 0
    #: Of CPU time, with emulation.
    seconds: float = 0.0
    #: The compiler's own summary, or why it failed.
    text: str = ""
    failed: bool = False
    #: Where cycles.py reads them: the compiler's last intermediate form, and the machine code.
    nir: str = ""
    listing: str = ""


def _last(pattern: str, log: str) -> str:
    """A compiler may try several strategies, and keeps the last."""
    if not (found := re.findall(pattern, log)):
        raise CompilerError(f"expected the driver to print {pattern!r}, but got:\n{log[-2000:]}")
    return found[-1]


def _read_shader_db(log: str, registers: Callable[[str], int]) -> Statistics:
    line = _last(r"shader: (\d+ inst, .*)", log)
    spills, fills = map(int, _last(r"(\d+:\d+) spills:fills", line).split(":"))
    return Statistics(registers(line), spills, fills, int(line.split()[0]), text=line)


def _read_mali(log: str) -> Statistics:
    """An invocation gets 32 registers, or 64 at half the occupancy. The driver says only which."""
    return _read_shader_db(log, lambda line: 64 // int(_last(r"(\d+) threads", line)))


def _read_valhall(log: str) -> Statistics:
    """The machine code follows the last of several forms that are printed as blocks in braces."""
    listing = re.findall(r"(?m)^   ([A-Z].*)", log.rpartition("\n}")[2])
    return _read_mali(log)._replace(nir=_nir(log), listing="\n".join(listing))


def _nir(log: str) -> str:
    return _last(r"(?s)workgroup_size: .*?\nimpl main \{.*?\n\}", log)


def _read_videocore(log: str) -> Statistics:
    return _read_shader_db(log, lambda line: int(_last(r"(\d+) max-temps", line)))


def _read_adreno(log: str) -> Statistics:
    """The summary leaves out spills, so they are counted in the listing. Its registers are vec4s."""
    log = log.replace("MESA: info: ", "")
    listing = log.rpartition("Native code for")[2]
    text = ", ".join(re.findall(r"; CL prog \S+ (.*)", listing))
    full, half, instructions = (int(_last(rf"(\d+) {word},", text)) for word in ("full", "half", "instr"))
    spills, fills = (len(re.findall(rf"\b{opcode}\.", listing)) for opcode in ("stp", "ldp"))
    code = "\n".join(re.findall(r"(?m)^[a-z(].*", listing.partition("; CL: outputs")[0].partition("\n")[2]))
    return Statistics(max(4 * full, 2 * half), spills, fills, instructions, text=text, nir=_nir(log), listing=code)


class Gpu(NamedTuple):
    shim: str
    #: How GL_RENDERER starts. Mesa falls back on llvmpipe if the shim does not take.
    renderer: str
    variables: dict[str, str]
    read: Callable[[str], Statistics]


_LIST_ADRENO = {"FD_MESA_DEBUG": "shaderdb", "IR3_SHADER_DEBUG": "cs"}
GPUS = {
    "mali-g57": Gpu("panfrost", "Mali-G57", {"PAN_GPU_ID": "9093", "BIFROST_MESA_DEBUG": "shaders"}, _read_valhall),
    "mali-g52": Gpu("panfrost", "Mali-G52", {"PAN_GPU_ID": "7212"}, _read_mali),
    "adreno-630": Gpu("freedreno", "FD630", {"FD_GPU_ID": "630", **_LIST_ADRENO}, _read_adreno),
    "adreno-660": Gpu("freedreno", "FD660", {"FD_GPU_ID": "660", **_LIST_ADRENO}, _read_adreno),
    "videocore-6": Gpu("v3d", "V3D 4.2", {"V3D_DEBUG": "precompile"}, _read_videocore),
}


def install() -> None:
    """Fetches Mesa and qemu, and builds the program that calls the driver, unless they are there."""
    unpack = SCRIPTS / "unpack-packages"
    mesa = ["mesa-drm-shim", "libegl1", "libegl-mesa0", "libgles2", "libgl1-mesa-dri"]
    subprocess.run([unpack, MESA, "trixie", "arm64", *mesa], check=True, stdout=2)
    if IS_EMULATED:
        qemu = [unpack, TOOLS / "qemu", "bookworm", "amd64", "qemu-user-static"]
        subprocess.run(qemu, check=True, stdout=2, env={**os.environ, "ALONE": "1"})
    if _program().exists():
        return
    compiler = ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"] if IS_EMULATED else ["gcc", "libc6-dev"]
    subprocess.run([SCRIPTS / "need-packages", "libegl-dev", "libgles-dev", *compiler], check=True, stdout=2)
    with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
        inputs = [HERE / "compile_shaders.c", LIBRARIES / "libEGL.so.1", LIBRARIES / "libGLESv2.so.2"]
        flags = ["-O1", "-Wall", "-Wextra", "-idirafter", "/usr/include", "-Wl,--allow-shlib-undefined"]
        subprocess.run(["aarch64-linux-gnu-gcc", *flags, *inputs, "-o", f"{scratch}/program"], check=True)
        Path(scratch, "program").replace(_program())


def mesa_version() -> str:
    return next(LIBRARIES.glob("libgallium-*.so")).stem.removeprefix("libgallium-")


def statistics(gpu: str, sources: Sequence[str]) -> list[Statistics]:
    """For a plan's compute shaders. Each is cached as soon as it is known, so an interrupted run loses little."""
    folder = TOOLS / "shaders" / mesa_version() / gpu
    folder.mkdir(parents=True, exist_ok=True)
    paths = {source: folder / f"{_digest(_complete(source).encode())}.json" for source in sources}
    known = {source: Statistics(**json.loads(path.read_text())) for source, path in paths.items() if path.exists()}
    while missing := [source for source in paths if source not in known]:
        for source, result in _compile(GPUS[gpu], missing):
            known[source] = result
            if not result.failed:
                with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
                    json.dump(result._asdict(), file)
                Path(file.name).replace(paths[source])
    return [known[source] for source in sources]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _program() -> Path:
    return TOOLS / f"compile-shaders-{_digest((HERE / 'compile_shaders.c').read_bytes())}"


def _complete(source: str) -> str:
    """With the lines that the executor adds."""
    extensions = re.match(r"(#extension.*\n)*", source)[0]
    return f"#version 310 es\n{extensions}precision highp float;\nprecision highp int;\n{source[len(extensions) :]}"


def _compile(gpu: Gpu, sources: Sequence[str]) -> Iterator[tuple[str, Statistics]]:
    """Ends early, with a failure, at a shader that crashes the driver."""
    # The default CPU has pointer authentication, which is slow to emulate.
    emulator = [TOOLS / "qemu/usr/bin/qemu-aarch64-static", "-cpu", "cortex-a72"] if IS_EMULATED else []
    shim = LIBRARIES / f"lib{gpu.shim}_noop_drm_shim.so"
    loader = [LIBRARIES / "ld-linux-aarch64.so.1", "--library-path", LIBRARIES, "--preload", shim]
    variables = {
        "MESA_SHADER_CACHE_DISABLE": "true",
        "__EGL_VENDOR_LIBRARY_DIRS": str(MESA / "usr/share/glvnd/egl_vendor.d"),
        **gpu.variables,
    }
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{number}.comp") for number in range(len(sources))]
        for file, source in zip(files, sources, strict=True):
            file.write_text(_complete(source))
        command = [*emulator, *loader, _program(), *files]
        waiting, log, renderer = list(sources), [], ""
        with subprocess.Popen(
            command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        ) as process:
            for line in process.stdout:
                if line.startswith("@renderer "):
                    renderer = line.removeprefix("@renderer ").strip()
                elif not line.startswith("@done "):
                    log.append(line)
                elif renderer.startswith(gpu.renderer):
                    _, linked, seconds = line.split()
                    text, log = "".join(log), []
                    result = gpu.read(text) if linked == "1" else Statistics(text=text.strip()[-500:], failed=True)
                    yield waiting.pop(0), result._replace(seconds=float(seconds))
    if not renderer.startswith(gpu.renderer):
        raise CompilerError(f"expected the renderer {gpu.renderer}, but got {renderer!r}: {''.join(log)[-2000:]}")
    if waiting:
        yield waiting[0], Statistics(text=f"the driver ended with status {process.returncode}", failed=True)
