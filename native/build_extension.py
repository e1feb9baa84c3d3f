"""Describes the C extension to cffi. setup.py builds it."""

import re
import sys
from pathlib import Path

from cffi import FFI

FOLDER = Path("native")
HEADERS = "engine.h", "plan_types.h", "glinfer.h", "library/for_python.h", "plugin/litert_abi.h", "plugin/fingerprint.h"
(PATTERNS,) = re.findall(r"(?m)^EXTENSION_SOURCES := (.*)$", (FOLDER / "sources.mk").read_text())

if sys.platform == "win32":
    LIBRARIES, FLAGS = ["opengl32", "gdi32", "user32"], ["/std:c11"]
else:
    LIBRARIES, FLAGS = ["dl", "pthread"], ["-O2", "-Wall", "-Wextra", "-fvisibility=hidden"]

builder = FFI()
for header in HEADERS:
    builder.cdef(re.sub(r'(?m)^#.*$|^extern "C" \{$|^\}$|GLINFER_API', "", (FOLDER / header).read_text()))
builder.set_source(
    "glinfer.native._native",
    "".join(f'#include "{header}"\n' for header in HEADERS),
    sources=sorted(str(path) for pattern in PATTERNS.split() for path in FOLDER.glob(pattern)),
    depends=sorted(map(str, [*FOLDER.rglob("*.h"), *FOLDER.rglob("*.def")])),
    include_dirs=[str(FOLDER)],
    define_macros=[("GI_BUILDING_EXTENSION", None)],
    libraries=LIBRARIES,
    extra_compile_args=FLAGS,
)
