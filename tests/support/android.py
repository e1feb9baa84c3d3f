"""What the tests of `make check-cmake` and `make test-android` share."""

from .commands import ROOT, call

ANDROID = ROOT / "native" / "android"
JDK_HEADERS = [f"-I/usr/lib/jvm/default-java/include{folder}" for folder in ("", "/linux")]


def cmake_build(source, build, *options, flags=""):
    call("cmake", "-S", source, "-B", build, f"-DCMAKE_C_FLAGS=-Werror {flags}", *options)
    call("cmake", "--build", build, "--parallel", 2)
    return build


def exported(library):
    """The names that a shared library defines for others."""
    return {line.split()[-1] for line in call("nm", "--dynamic", "--defined-only", library).splitlines()}
