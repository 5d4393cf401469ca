"""How C and C++ values look. The standard library's containers are read by LLDB's own formatters."""

from __future__ import annotations

import json
import linecache
import re
import struct
from typing import Any, Callable, Iterator

import lldb

from dapmcp_helper import Entry, Refusal, Shape, preview

Value = Any  # lldb.SBValue
LONGEST_C_STRING = 1 << 16


def read(value: Value, address: int, count: int) -> bytes:
    error = lldb.SBError()
    data: bytes = value.GetProcess().ReadMemory(address, count, error) if count > 0 else b""
    if error.Fail() or data is None:
        raise Refusal(f"no memory at {address:#x}")
    return data


def quote(data: bytes) -> str:
    return json.dumps(data.decode("utf-8", "replace"), ensure_ascii=False)


def string_at(value: Value, address: int, length: int, kind: str) -> Shape:
    def part(start: int, count: int) -> str:
        return quote(read(value, address + start, min(count, length - start)))

    return Shape(length=length, kind=kind, quoted=part)


def _up_to_nul(value: Value, address: int, most: int) -> bytes:
    data = b""
    # In pieces that end where pages do, since the next page may not exist.
    while b"\0" not in data and len(data) < most:
        at, piece = address + len(data), 4096 if data else 256
        try:
            data += read(value, at, piece - at % piece)
        except Refusal:
            break
    return data[:most].split(b"\0", 1)[0]


def c_string(value: Value, address: int) -> Shape:
    """The end of a long one is not looked for, and is found only by the page that reaches it."""
    length = len(_up_to_nul(value, address, LONGEST_C_STRING))
    if length < LONGEST_C_STRING:
        return string_at(value, address, length, "char")
    return Shape(kind=f"char[{length}+]", quoted=lambda at, count: quote(_up_to_nul(value, address + at, count)))


def indexed(length: int, item: Callable[[int], Value]) -> Callable[[int], Iterator[Entry]]:
    return lambda start: (Entry(f"[{index}]", "", item(index)) for index in range(start, length))


def short_name(name: str) -> str:
    """`Vec`, of `alloc::vec::Vec<i32>`."""
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return re.sub(r":\d+$", "", name).rsplit("::", 1)[-1].strip()


def type_of(value: Value) -> Any:
    return value.GetType().GetCanonicalType().GetUnqualifiedType()


def _is_char(kind: Any) -> bool:
    """By name, since LLDB gives `char` and `signed char` one basic type."""
    return bool(kind.GetCanonicalType().GetUnqualifiedType().GetName() == "char")


def _shortest(number: str, width: str) -> str:
    """`3.14` for LLDB's `3.1400000000000001`: the fewest digits that read back as the same float."""
    exact = struct.pack(width, float(number))
    shorter = (repr(float(f"{float(number):.{digits}g}")) for digits in range(1, 18))
    fits = (text for text in shorter if abs(float(text)) < (3.4e38 if width == "f" else float("inf")))
    return next((re.sub(r"\.0$", "", text) for text in fits if struct.pack(width, float(text)) == exact), number)


def _owned_pointer(owner: Value) -> Value | None:
    """What a `unique_ptr` holds, if its deleter takes no room."""
    target = type_of(owner).GetTemplateArgumentType(0)
    pointer = (target.GetArrayElementType() if target.IsArrayType() else target).GetPointerType()
    is_bare = pointer.IsValid() and owner.GetByteSize() == pointer.GetByteSize()
    return owner.CreateValueFromData("pointer", owner.GetData(), pointer) if is_bare else None


class Describer:
    null = "NULL"
    has_c_strings = True

    def __call__(self, value: Value) -> Shape:
        if isinstance(value, (bool, int, float)):
            return Shape(json.dumps(value))
        kind, error = type_of(value), value.GetError()
        if error.Fail() and kind.GetByteSize():
            reason = error.GetCString() or ""
            return Shape("<unreadable>" if "memory" in reason or "parent" in reason else "<optimized out>")
        if kind.IsReferenceType():
            return Shape(inner=value.Dereference)
        if kind.IsPointerType():
            return self.pointer(value, kind.GetPointeeType().GetCanonicalType())
        if kind.IsArrayType():
            return self.array(value, kind.GetArrayElementType())
        if kind.GetTypeClass() in (lldb.eTypeClassStruct, lldb.eTypeClassClass, lldb.eTypeClassUnion):
            return self.record(value, kind.GetName())
        return Shape(self.scalar(value, kind.GetBasicType()))

    def scalar(self, value: Value, basic: int) -> str:
        if self.has_c_strings and _is_char(value.GetType()):
            return str(value.GetValue())
        if basic in (lldb.eBasicTypeFloat, lldb.eBasicTypeDouble) and value.GetValue():
            return _shortest(value.GetValue(), "f" if basic == lldb.eBasicTypeFloat else "d")
        if basic == lldb.eBasicTypeUnsignedChar:
            return str(value.GetValueAsUnsigned())
        if basic in (lldb.eBasicTypeChar, lldb.eBasicTypeSignedChar):
            return str(value.GetValueAsSigned())
        return str(value.GetValue() or value.GetSummary() or "void")

    def pointer(self, value: Value, target: Any) -> Shape:
        address = value.GetValueAsUnsigned()
        if not address:
            return Shape(self.null)
        if target.IsFunctionType():
            return Shape(value.GetTarget().ResolveLoadAddress(address).GetSymbol().GetName() or hex(address))
        if not target.GetByteSize():
            return Shape(hex(address))
        try:
            read(value, address, 1)
        except Refusal:
            return Shape(f"{address:#x} <unreadable>")
        if self.has_c_strings and _is_char(target):
            return c_string(value, address)

        def item(index: int) -> Value:
            return value.CreateValueFromAddress("item", address + index * target.GetByteSize(), target)

        return Shape(hex(address), inner=lambda: value.GetNonSyntheticValue().Dereference(), run=indexed(1 << 62, item))

    def array(self, value: Value, element: Any) -> Shape:
        length, address = value.GetNumChildren(), value.GetLoadAddress()
        if _is_char(element) and address != lldb.LLDB_INVALID_ADDRESS:
            text = read(value, address, min(length, LONGEST_C_STRING)).split(b"\0", 1)[0]
            return string_at(value, address, length if len(text) == LONGEST_C_STRING else len(text), "char")
        return Shape("", "[]", indexed(length, value.GetChildAtIndex), length, short_name(element.GetName()))

    def record(self, value: Value, name: str) -> Shape:
        raw, kind = value.GetNonSyntheticValue(), short_name(name)
        if kind == "basic_string" and "<char" in name and raw.GetChildMemberWithName("_M_string_length").IsValid():
            address = raw.GetValueForExpressionPath("._M_dataplus._M_p").GetValueAsUnsigned()
            return string_at(
                value, address, raw.GetChildMemberWithName("_M_string_length").GetValueAsUnsigned(), "string"
            )
        if name.startswith("std::") and kind == "array":
            return self(raw.GetChildAtIndex(0))
        if name.startswith("std::") and kind == "unique_ptr" and (owned := _owned_pointer(raw)) is not None:
            return self(owned)
        shown = raw.GetSyntheticValue()
        if not shown.IsValid():
            return self.summary(value) or self.fields(raw, "")
        if kind in ("shared_ptr", "weak_ptr"):
            return self(shown.GetChildAtIndex(0)) if shown.GetNumChildren(1) else Shape(self.null)
        length = shown.GetNumChildren()
        if kind in ("optional", "variant", "atomic"):
            return Shape(inner=lambda: shown.GetChildAtIndex(0)) if length else Shape("nullopt")
        if kind.endswith("map"):
            pairs = indexed(length, shown.GetChildAtIndex)
            return Shape("", "{}", lambda start: (self.pair(entry.value) for entry in pairs(start)), length, kind)
        if not length or (shown.GetChildAtIndex(0).GetName() or "").startswith("["):
            return Shape("", "()" if kind == "tuple" else "[]", indexed(length, shown.GetChildAtIndex), length, kind)
        return self.summary(shown) or self.fields(shown, "")

    def summary(self, value: Value) -> Shape | None:
        """LLDB takes any `Rect` or `Point` for Apple's, and then its summary is an error."""
        text = value.GetSummary()
        return Shape(text) if text and not text.startswith("error:") else None

    def pair(self, pair: Value) -> Entry:
        return self.keyed(pair.GetChildMemberWithName("first"), pair.GetChildMemberWithName("second"))

    def keyed(self, key: Value, item: Value) -> Entry:
        shown = preview(self, key, 60)[0]
        return Entry(f"[{shown}]", f"{shown}: ", item)

    def fields(self, value: Value, text: str) -> Shape:
        def entries(start: int) -> Iterator[Entry]:
            for index in range(start, value.GetNumChildren()):
                field = value.GetChildAtIndex(index)
                name = short_name(field.GetName() or "")
                yield Entry(name or "(anonymous)", f"{name}: " if name else "", field)

        return Shape(text, "{}", entries)


def is_declared_yet(variable: Value, frame: Any) -> bool:
    """In C and C++ a block's variables all exist from its start, and hold rubbish until their line has run."""
    declared, here = variable.GetDeclaration(), frame.GetLineEntry()
    if variable.GetValueType() != lldb.eValueTypeVariableLocal or declared.GetFileSpec() != here.GetFileSpec():
        return True
    if declared.GetLine() != here.GetLine():
        return bool(declared.GetLine() < here.GetLine())
    text = linecache.getline(here.GetFileSpec().fullpath, here.GetLine())
    return ";" in text[declared.GetColumn() : max(here.GetColumn() - 1, 0)]
