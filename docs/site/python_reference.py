"""Fills the Python reference with every public name, and warns of each that has no docstring or `#:` comment."""

import dataclasses
import enum
import functools
import importlib.util
import inspect
import pkgutil
import typing
from pathlib import Path

from sphinx.pycode import ModuleAnalyzer
from sphinx.util import logging

import glinfer

ROOT = str(Path(__file__).parents[2])
PAGE = "docs/site/python"
#: Its `__all__` serves only the other folders.
PRIVATE_MODULES = {"native"}
#: Its members are those of the array API standard.
STANDARD_CLASSES = {"TracedArray"}


def public_modules():
    """The package, and each module directly in it that has an `__all__`."""
    names = {name for _, name, _ in pkgutil.iter_modules(glinfer.__path__)}
    # An editable install keeps the package's folders outside its path.
    names |= {name for _, name, is_package in pkgutil.iter_modules([ROOT]) if is_package and has_module(name)}
    public = sorted(name for name in names - PRIVATE_MODULES if not name.startswith("_"))
    modules = [glinfer, *(importlib.import_module(f"glinfer.{name}") for name in public)]
    return [module for module in modules if hasattr(module, "__all__")]


def has_module(name):
    return importlib.util.find_spec(f"glinfer.{name}") is not None


def internal(cls):
    """The members that serve glinfer's other modules, and are no promise to users."""
    return getattr(cls, "_internal", ())


def methods_of(cls):
    """Its public methods and properties, as plain functions."""
    for name, member in vars(cls).items():
        if name in internal(cls):
            continue
        for wrapper, inner in (property, "fget"), (functools.cached_property, "func"):
            member = getattr(member, inner) if isinstance(member, wrapper) else member
        member = getattr(member, "__func__", member)
        if inspect.isfunction(member) and (name == "__call__" or not name.startswith("_")):
            yield name, member


def classes_given_by(thing):
    """The classes of glinfer that a function returns, or that a class's methods and fields give."""

    def classes_in(annotation):
        if inspect.isclass(annotation) and annotation.__module__.startswith("glinfer."):
            yield annotation
        for argument in typing.get_args(annotation):
            yield from classes_in(argument)

    if inspect.isclass(thing):
        fields = inspect.get_annotations(thing).items()
        annotations = [kind for name, kind in fields if not (name.startswith("_") or name in internal(thing))]
        functions = [function for _, function in methods_of(thing)]
    else:
        annotations, functions = [], [thing, *typing.get_overloads(thing)]
    annotations += [inspect.signature(function).return_annotation for function in functions]
    return [cls for annotation in annotations for cls in classes_in(annotation) if cls.__name__ not in STANDARD_CLASSES]


def undocumented(thing):
    """Enum members, and the fields of a dataclass or a named tuple, may be left to their class's docstring."""
    name = thing.__qualname__
    # A dataclass or a named tuple that has no docstring is given its signature as one.
    if not thing.__doc__ or thing.__doc__.startswith(f"{name}("):
        yield name
    if not inspect.isclass(thing):
        return
    methods = dict(methods_of(thing))
    yield from (f"{name}.{member}" for member, function in methods.items() if not function.__doc__)
    if not (dataclasses.is_dataclass(thing) or issubclass(thing, tuple | enum.Enum)):
        source = ModuleAnalyzer.for_module(thing.__module__)
        comments = source.find_attr_docs()
        for owner, _, member in (tag.rpartition(".") for tag in source.tagorder):
            if owner == name and not (
                member.startswith("_") or member in (*methods, *internal(thing)) or (owner, member) in comments
            ):
                yield f"{name}.{member}"


def entry(thing, name, *, has_constructor=True):
    for missing in undocumented(thing):
        logging.getLogger(__name__).warning("%s.%s is public, but undocumented", thing.__module__, missing)
    if not inspect.isclass(thing):
        return f".. autofunction:: {name}\n"
    if issubclass(thing, enum.Enum) or any(key.startswith("_") for key in inspect.signature(thing.__init__).parameters):
        has_constructor = False
    options = [":members:", ":undoc-members:", *[":special-members: __call__"] * ("__call__" in vars(thing))]
    options += [f":exclude-members: {', '.join(internal(thing))}"] * bool(internal(thing))
    return "\n   ".join([f".. autoclass:: {name}{'' if has_constructor else '()'}", *options]) + "\n"


def heading(text):
    return f"{text}\n{'-' * len(text)}\n"


def reference():
    first_names = {}
    for module in public_modules():
        yield heading(module.__name__)
        yield f".. automodule:: {module.__name__}\n"
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.ismodule(thing):
                continue
            if thing in first_names:
                yield f"`{name}` is :py:obj:`{first_names[thing]}`.\n"
            else:
                first_names[thing] = f"{module.__name__}.{name}"
                yield entry(thing, name)

    yield heading("Results")
    yield "The functions above give objects of these classes. There is no need to import them.\n"
    things = [*first_names]
    for thing in things:  # it grows meanwhile
        for cls in classes_given_by(thing):
            if cls not in things:
                things.append(cls)
                yield f".. currentmodule:: {cls.__module__}\n"
                yield entry(cls, cls.__name__, has_constructor=False)


def fill_page(app, docname, source):
    if docname == PAGE:
        source[0] = "\n".join([source[0], *reference()])


def drop_filler(app, what, name, thing, options, lines):
    """Python gives each field of a named tuple a docstring that says nothing."""
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()


def setup(app):
    app.connect("source-read", fill_page)
    app.connect("autodoc-process-docstring", drop_filler)
