"""What the compiler's -pedantic lets through, and MSVC would not take."""

import re

from support.commands import ROOT

#: They name an attribute, but only for compilers that define __GNUC__ or __MINGW32__.
GUARDED = ("#define GI_FORMAT", "#define GLINFER_API")
GCC_ONLY = re.compile(
    r"__(attribute|typeof|builtin|extension|asm|thread|sync_|atomic_|int128)|_Atomic|\bssize_t|[^\0-\x7f]"
)


def test_the_c_is_ascii_and_has_no_extension_of_gcc():
    paths = [*(ROOT / "native").rglob("*.[ch]"), ROOT / "examples/c/run_plan.c", ROOT / "examples/c/output_file.h"]
    lines = [line for path in paths for line in path.read_text("utf-8").splitlines()]
    assert len(lines) > 1000
    assert [line for line in lines if GCC_ONLY.search(line) and not line.startswith(GUARDED)] == []
