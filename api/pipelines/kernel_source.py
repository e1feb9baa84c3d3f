"""A user's GLSL, made fit to stand in one of the compiler's shaders."""

import linecache
import re
from collections.abc import Mapping, Sequence

from ..core.errors import ArgumentError
from ..core.plan import Program
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.gl.programs import ShadersRejected, program_cache
from ..interpreter.graph import printable
from ..interpreter.graph.ops.user_kernels import KernelArgument
from .trace import users_line

_MOST_CHARACTERS = 1 << 16
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
#: With these, code could reach memory by other ways than its accessors, or hang a work group.
_REFUSED = re.compile(
    r"\b(?:layout|uniform|buffer|shared|barrier|main|user_\w+)\b|#\s*(?:version|extension|line)|##|\\|[^\t-~]"
)
_QUALIFIERS = ("const", "highp", "mediump", "lowp")
_INDEX = r"\s*(?:(?:const|in|highp)\s+)*int\s+(\w+)\s*"
#: A member's name follows its type or a comma.
_STRUCT, _MEMBER = re.compile(r"\bstruct\b[^{]*\{[^}]*"), re.compile(r"(?<=[\w\],])(\s*)\buser_(?=\w+\s*[;,\[])")
#: Mesa places an error as 0:3(14), NVIDIA as 0(3), and most others as 0:3.
_FAULT = re.compile(r"(?im)^(?!.*\bwarning(?: C\d+)?:).*?\b0[:(](\d+)\S*\s*:?\s*(.*)")
#: The parameters of an accessor: a row and a column, perhaps a slice; an element of a vector; a point.
_OVERLOADS = ("int, int", "int, int, int", "int", "vec2")


class UsersCode:
    def __init__(self, source: str) -> None:
        if not isinstance(source, str) or len(source) > _MOST_CHARACTERS:
            got = f"{len(source):,}" if isinstance(source, str) else type(source).__name__
            raise ArgumentError(f"expected GLSL as a str of at most {_MOST_CHARACTERS:,} characters, but got {got}")
        self._source, (self._file, self._line) = source, users_line()
        # An editor may have put a byte order mark first. The lines keep their numbers.
        lines = "\n".join(source.removeprefix("\ufeff").splitlines())
        self._code = code = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), lines)
        if refused := _REFUSED.search(code):
            raise ArgumentError(
                f"{self._place(code.count(chr(10), 0, refused.start()))}\nexpected only functions and constants, in "
                f"ASCII, but got {refused[0]!r}: pass arrays and numbers to the kernel by name"
            )
        found = re.search(rf"\b(i?vec4)\s+compute\s*\({_INDEX},{_INDEX}(?:,{_INDEX})?\)", code)
        if not found:
            raise ArgumentError("expected the kernel to define `vec4 compute(int y, int x)`, but it does not")
        if found.group(2, 3) == ("x", "y"):
            raise ArgumentError("expected `compute(int y, int x)`, with the row first, but got `compute(int x, int y)`")
        self.gives_ints, self.takes_slice = found[1] == "ivec4", bool(found[4])
        self.defined = _names_in_file_scope(code)

    def calls(self, name: str) -> bool:
        return bool(re.search(rf"\b{name}\s*\(", self._code))

    def text(self, arguments: Sequence[KernelArgument], constants: Mapping[str, str]) -> str:
        macros = "".join(f"\n#undef {name}" for name in re.findall(r"#\s*define\s+(\w+)", self._code))
        return self._prefixed(f"{_declarations(arguments, constants, ';')}{self._code}{macros}", arguments, constants)

    def check(self, context: Context, arguments: Sequence[KernelArgument], constants: Mapping[str, str]) -> None:
        """Has the driver compile it alone, so that a fault is reported at the user's line."""
        declarations = _declarations(arguments, constants, " { return {type}(0); }")
        code = self._prefixed(f"{declarations}#line 1\n{self._code}", arguments, constants)
        main = f"void main() {{ user_compute(0, 0{', 0' * self.takes_slice}); }}"
        try:
            program_cache(context).get(context, [Program(f"layout(local_size_x = 1) in;\n{code}\n{main}\n")], None)
        except ShadersRejected as error:
            found = _FAULT.search(log := str(error).replace("user_", ""))
            place, words = (self._place(max(int(found[1]) - 1, 0)), found[2]) if found else (self._place(0), log)
            given = [f"{type} {name}{'(y, x)' * is_accessor}" for name, type, is_accessor in arguments]
            given += [f"{value.partition('(')[0]} {name}" for name, value in constants.items()]
            raise ArgumentError(
                f"{place}\nthe driver cannot compile this kernel: {words}\nit was given {', '.join(given) or 'nothing'}"
            ) from None

    def _prefixed(self, code: str, arguments: Sequence[KernelArgument], constants: Mapping[str, str]) -> str:
        """With a prefix on each name in its file scope, so that none meets one of the compiler's or of GLSL's."""
        names = {*self.defined, *constants, *(each.name + end for each in arguments for end in ("", "_size"))}
        code = re.sub(r"(?<![.\w#])[A-Za-z_]\w*", lambda word: "user_" * (word[0] in names) + word[0], code)
        return _STRUCT.sub(lambda struct: _MEMBER.sub(r"\1", struct[0]), code)

    def _place(self, number: int) -> str:
        """Names a line of the source, counted from 0, by its place in the user's file if it stands there."""
        text, file = [*self._source.splitlines()[number:], ""][0].strip(), "".join(linecache.getlines(self._file))
        if (start := file.find(self._source)) >= 0:
            return f"{self._file}:{file.count(chr(10), 0, start) + number + 1}: {printable(text)}"
        return f"line {number + 1} of the kernel at {self._file}:{self._line}: {printable(text)}"


def _declarations(arguments: Sequence[KernelArgument], constants: Mapping[str, str], body: str) -> str:
    lines = [f"const {value.partition('(')[0]} {name} = {value};" for name, value in constants.items()]
    for name, type, is_accessor in arguments:
        lines.append(f"ivec2 {name}_size;" if is_accessor else f"{type} {name};")
        for parameters in _OVERLOADS * is_accessor:
            result = "vec4" if parameters == "vec2" else type
            named = ", ".join(f"{kind} p{number}_" for number, kind in enumerate(parameters.split(", ")))
            lines.append(f"{result} {name}({named}){body.replace('{type}', result)}")
    return "\n".join([*lines, ""])


def _names_in_file_scope(code: str) -> set[str]:
    """A name that is declared follows its type or a comma, and comes before a bracket, an initialiser or an end."""
    tokens, depth, names = re.findall(r"\w+|\S", re.sub(r"(?m)^\s*#.*", "", code)), 0, set()
    for before, token, after in zip(["", *tokens], tokens, tokens[1:], strict=False):
        follows_type = before in ("]", ",") or (before.isidentifier() and before not in _QUALIFIERS)
        if not depth and token.isidentifier() and follows_type and after in "(=;,[{":
            names.add(token)
        depth += (token in "({[") - (token in ")}]")
    return names
