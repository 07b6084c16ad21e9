"""Types, constants and operands."""

from . import types
from .lexer import Cursor, ParseError, name_of
from .model import CASTS, INTEGER_BINARY, Block, Constant, Function, Global, Instruction, Module, Value
from .types import Type

UNDEFINED = "undefined"

_SIMPLE_TYPES: dict[str, Type] = {
    "void": types.VOID,
    "ptr": types.PTR,
    "label": types.LABEL,
    "metadata": types.METADATA,
    **{name: Type("other", name) for name in ("token", "x86_mmx", "x86_amx", "opaque")},
    **{name: types.floating(name) for name in types.FLOAT_BITS},
    **{f"i{bits}": types.integer(bits) for bits in (1, 8, 16, 32, 64, 128)},
}
_LITERALS = frozenset(["true", "false", "null", "undef", "poison", "zeroinitializer", "none"])
_EXPRESSIONS = CASTS | INTEGER_BINARY | {"getelementptr", "icmp", "fcmp", "select", "extractelement", "insertelement"}
_OPAQUE_CONSTANTS = frozenset(["blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth"])
_VALUE_WORDS = _LITERALS | _EXPRESSIONS | _OPAQUE_CONSTANTS | {"splat", "asm", "inf", "nan", "qnan"}
_NUMBERED_ATTRIBUTES = frozenset(["align", "cc"])


def starts_type(token: str) -> bool:
    return token in _SIMPLE_TYPES or token[:1] in ("%", "{", "[", "<") or (token[:1] == "i" and token[1:].isdigit())


def _starts_value(token: str) -> bool:
    return not token[:1].isalpha() or token in _VALUE_WORDS or token.startswith(('c"', "f0x"))


class ValueParser:
    """Reads within one module. A name that is used before its definition is filled in when that comes."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.globals: dict[str, Global] = {}
        # The right-hand sides of `%name = type`, parsed on first use so that their order does not matter.
        self.type_bodies: dict[str, str] = {}
        self.enter(Function(""))

    def enter(self, function: Function) -> None:
        self.function = function
        self.locals: dict[str, Value] = {}
        self.blocks: dict[str, Block] = {}

    def block(self, name: str) -> Block:
        if name not in self.blocks:
            self.blocks[name] = Block(name, self.function)
        return self.blocks[name]

    def label(self, cursor: Cursor) -> Block:
        cursor.expect("label")
        return self.block(name_of(cursor.take()))

    def type(self, cursor: Cursor) -> Type:
        token = cursor.take()
        type = _SIMPLE_TYPES.get(token) or self._compound_type(token, cursor)
        while cursor.token in ("*", "addrspace", "("):
            start = cursor.position
            if cursor.token == "(":
                type = self._function_type(type, cursor)
                continue
            if cursor.accept("addrspace"):
                cursor.skip_group()
            space = cursor.since(start)
            type = types.pointer(f"{type} {space}".rstrip() + "*" * cursor.accept("*"))
        return type

    def _compound_type(self, token: str, cursor: Cursor) -> Type:
        if token == "{":
            return types.struct(self._type_list(cursor, "}"))
        if token == "<" and cursor.accept("{"):
            fields = self._type_list(cursor, "}")
            cursor.expect(">")
            return types.struct(fields, packed=True)
        if token in ("[", "<"):
            count = cursor.take()
            if not count.isdecimal():
                raise ParseError(f"expected a length, found `{count}`")
            cursor.expect("x")
            element = self.type(cursor)
            cursor.expect("]" if token == "[" else ">")
            return (types.array if token == "[" else types.vector)(element, int(count))
        if token[0] == "%":
            return self.named_type(token)
        if token[0] == "i" and token[1:].isdecimal():
            return types.integer(int(token[1:]))
        raise ParseError(f"expected a type, found `{token}`")

    def named_type(self, token: str) -> Type:
        named = self.module.named_types
        if token not in named:
            # The placeholder ends the recursion of a typed pointer to the struct itself.
            named[token] = Type("struct", token)
            if token in self.type_bodies:
                body = self.type(Cursor(self.type_bodies[token]))
                named[token] = Type("struct", token, members=body.members, packed=body.packed)
        return named[token]

    def _type_list(self, cursor: Cursor, closer: str) -> list[Type]:
        found = []
        while not cursor.accept(closer):
            found.append(self.type(cursor))
            cursor.accept(",")
        return found

    def _function_type(self, result: Type, cursor: Cursor) -> Type:
        cursor.expect("(")
        parameters, variadic = [], False
        while not cursor.accept(")"):
            if cursor.accept("..."):
                variadic = True
            else:
                parameters.append(self.type(cursor))
            cursor.accept(",")
        return types.function(result, parameters, variadic)

    def words_before_type(self, cursor: Cursor) -> str:
        start = cursor.position
        while not starts_type(cursor.token):
            cursor.skip_group()
        return cursor.since(start)

    def attributes(self, cursor: Cursor) -> str:
        """The attributes between a parameter's type and its value or name."""
        start = cursor.position
        while cursor.token[:1] == '"' or not _starts_value(cursor.token):
            if cursor.take() in _NUMBERED_ATTRIBUTES or cursor.accept("=") or cursor.token == "(":
                cursor.skip_group()
        return cursor.since(start)

    def typed_value(self, cursor: Cursor) -> Value:
        return self.value(cursor, self.type(cursor))

    def value(self, cursor: Cursor, type: Type) -> Value:
        if type is types.METADATA:
            return self._metadata_operand(cursor)
        start = cursor.position
        token = cursor.take()
        first = token[0]
        if first == "%":
            name = name_of(token)
            return self.locals.get(name) or self.locals.setdefault(name, Instruction(UNDEFINED, type, name=name))
        if first == "@":
            name = name_of(token)
            return self.globals.get(name) or self.globals.setdefault(name, Global(name))
        if first in "{[<":
            return self._aggregate(token, cursor, type)
        if token in _EXPRESSIONS:
            return self._expression(token, cursor, type)
        if token == "splat":
            cursor.expect("(")
            lane = self.typed_value(cursor)
            cursor.expect(")")
            return Constant(type, "", [lane] * min(type.count, 1 << 16))
        if token == "asm":
            while cursor.token != "(":
                cursor.take()
        elif token in _OPAQUE_CONSTANTS:
            cursor.skip_group()
        elif first.isalnum() or first in "-+":
            return Constant(type, token)
        else:
            raise ParseError(f"expected a value, found `{token}`")
        return Constant(type, cursor.since(start))

    def _metadata_operand(self, cursor: Cursor) -> Value:
        start = cursor.position
        while cursor.token not in (",", ")"):
            cursor.skip_group()
        return Constant(types.METADATA, cursor.since(start))

    def _aggregate(self, opener: str, cursor: Cursor, type: Type) -> Value:
        packed = opener == "<" and cursor.accept("{")
        elements = []
        while not cursor.accept("}" if packed or opener == "{" else "]" if opener == "[" else ">"):
            elements.append(self.typed_value(cursor))
            cursor.accept(",")
        if packed:
            cursor.expect(">")
        return Constant(type, "" if elements else "zeroinitializer", elements)

    def _expression(self, opcode: str, cursor: Cursor, type: Type) -> Value:
        start = cursor.position
        while cursor.token != "(":
            if cursor.take() == "inrange":
                cursor.skip_group()
        expression = Instruction(opcode, type, flags=cursor.since(start))
        expression.is_constant = True
        cursor.expect("(")
        if opcode == "getelementptr":
            expression.detail = self.type(cursor)
        while not cursor.accept(")"):
            if cursor.accept("to"):
                expression.type = self.type(cursor)
            elif not (cursor.accept(",") or cursor.accept("inrange")):
                expression.operands.append(self.typed_value(cursor))
        return expression


def parse_type(module: Module, text: str) -> Type:
    return ValueParser(module).type(Cursor(text))
