"""Maps the top-level folders into the one package `glinfer`, and builds the C extension."""

from pathlib import Path

from setuptools import setup

FOLDERS = {"glinfer": "api"} | {
    f"glinfer.{name}": name for name in ("converters", "core", "delegate", "interpreter", "native")
}

packages = [
    ".".join((package, *marker.parent.relative_to(folder).parts))
    for package, folder in FOLDERS.items()
    for marker in Path(folder).rglob("__init__.py")
]

setup(
    packages=packages,
    package_dir=FOLDERS,
    package_data={"": ["*.glsl", "glinfer.h", "plugin/litert_options.def", "texels.def", "py.typed"]},
    cffi_modules=["native/build_extension.py:builder"],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
