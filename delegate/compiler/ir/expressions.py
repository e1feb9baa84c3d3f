"""Typed expression trees, for the formulas of maps and for indices. Patterns compare them by their structure.

    formula = X * fn.logistic(X)        # X, Y, Z and W stand for a map's operands

A Python number takes the type of what it is combined with. `fn` has GLSL's functions and those of library.glsl.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from ....core.shaders import number_in_glsl


class ElementType(enum.Enum):
    """A value is FLOAT or INT: a quantised tensor has its real values, and a bool is INT. Formulas use all four."""

    FLOAT = "float"
    INT = "int"
    UINT = "uint"
    BOOL = "bool"

    @property
    def vector(self) -> str:
        return "vec4" if self is FLOAT else f"{self.value[0]}vec4"


FLOAT, INT, UINT, BOOL = ElementType


def _operator(name: str, *, is_reflected: bool = False) -> Callable[["Expression", "Expression | float"], "Expression"]:
    return lambda own, other: operation(name, *((other, own) if is_reflected else (own, other)))


class Expression:
    __slots__ = ()

    __add__, __radd__ = _operator("+"), _operator("+", is_reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", is_reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", is_reflected=True)
    __truediv__, __mod__ = _operator("/"), _operator("%")
    __lt__, __le__ = _operator("lessThan"), _operator("lessThanEqual")
    __gt__, __ge__ = _operator("greaterThan"), _operator("greaterThanEqual")
    __and__, __or__, __xor__ = _operator("BIT_AND"), _operator("BIT_OR"), _operator("BIT_XOR")
    __lshift__, __rshift__ = _operator("BIT_SHL"), _operator("BIT_SHR")

    def __neg__(self) -> "Expression":
        return operation("-", self)

    def __call__(self, *operands: "Expression") -> "Expression":
        """With these in place of X, Y and so on."""
        if isinstance(self, Operation):
            return Operation(self.name, tuple(argument(*operands) for argument in self.arguments))
        return operands[self.position] if isinstance(self, Operand) else self

    def on(self, type: ElementType, *names: str) -> "Expression":
        """Applied to GLSL variables of one type."""
        return self(*(Name(name, type) for name in names))

    def __str__(self) -> str:
        return _printed(_with_hidden_ints(self), FLOAT)


@dataclass(slots=True, unsafe_hash=True)
class Operand(Expression):
    position: int


@dataclass(slots=True, unsafe_hash=True)
class Name(Expression):
    """A variable of the shader, or a call of an accessor."""

    glsl: str
    type: ElementType


@dataclass(slots=True, unsafe_hash=True)
class Number(Expression):
    value: float
    #: Dispatches that differ only in their parameters share a program, which takes those as uniforms.
    is_parameter: bool = False


@dataclass(slots=True, unsafe_hash=True)
class Operation(Expression):
    #: An operator or a function.
    name: str
    arguments: tuple[Expression, ...]


def operation(name: str, *arguments: Expression | float) -> Expression:
    return Operation(name, tuple(each if isinstance(each, Expression) else Number(each) for each in arguments))


class _Functions:
    def __getattr__(self, name: str) -> Callable[..., Expression]:
        return lambda *arguments: operation(name, *arguments)


fn = _Functions()
X, Y, Z, W = map(Operand, range(4))

_COMPARISONS = ("equal", "notEqual", "lessThan", "lessThanEqual", "greaterThan", "greaterThanEqual")
#: Any other function gives the type of its arguments.
_RESULT_TYPES = {
    **{type.vector: type for type in ElementType},
    **dict.fromkeys((*_COMPARISONS, "is_nan"), BOOL),
    **dict.fromkeys(("floatBitsToInt", "saturate", "sort_key"), INT),
    "intBitsToFloat": FLOAT,
}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "%": 2}
#: These take a scalar beside a vector. So do the functions that indices use, which are all scalars.
_TAKE_SCALARS = {*_PRECEDENCE, "min", "max", "clamp", "quot", "rem", "BIT_AND", "BIT_XOR", "BIT_SHL", "BIT_SHR"}


def type_of(expression: Expression) -> ElementType | None:
    """None for a number, and for what depends on an operand."""
    if isinstance(expression, Operation):
        return _RESULT_TYPES.get(expression.name) or _argument_type(expression)
    return expression.type if isinstance(expression, Name) else None


def _argument_type(call: Operation) -> ElementType | None:
    """The first argument of `pick` is its condition."""
    return next(filter(None, map(type_of, call.arguments[call.name == "pick" :])), None)


def _with_hidden_ints(expression: Expression) -> Expression:
    """See HIDDEN_INT in library.glsl."""
    if not isinstance(expression, Operation):
        return expression
    arguments = map(_with_hidden_ints, expression.arguments)
    if expression.name in ("min", "max", "clamp", "abs") and _argument_type(expression) is INT:
        return operation(expression.name, *(fn.HIDDEN_INT(each) if type_of(each) else each for each in arguments))
    return operation(expression.name, *arguments)


def _printed(expression: Expression, type: ElementType, precedence: int = 0) -> str:
    """`type` is for numbers. An operator that binds less tightly than `precedence` gets brackets."""
    match expression:
        case Name(glsl):
            return glsl
        case Operand(position):
            return f"x{position}"
        case Number(bool(truth)):
            return str(truth).lower()
        case Number(value, is_parameter) if type is not UINT:
            return number_in_glsl(float(value) if type is FLOAT else value, is_parameter=is_parameter)
        case Number(value):
            return f"{value}u"
    assert isinstance(expression, Operation)
    name, arguments = expression.name, expression.arguments
    type = _argument_type(expression) or type_of(expression) or type
    if own := _PRECEDENCE.get(name):
        *left, right = arguments
        text = "".join(f"{_printed(each, type, own)} " for each in left) + f"{name}{' ' * len(left)}"
        text += _printed(right, type, own + 1 if left else 3)
        return f"({text})" if own < precedence else text
    splats = name not in _TAKE_SCALARS and name != type.vector
    listed = (
        f"{type.vector}({_printed(each, type)})"
        if splats and isinstance(each, Number) and not isinstance(each.value, bool)
        else _printed(each, type)
        for each in arguments
    )
    return f"{name}({', '.join(listed)})"


def integer_in_glsl(expression: Expression) -> str:
    """In brackets if it is a sum, so that a template can multiply it."""
    return _printed(expression, INT, 2)
