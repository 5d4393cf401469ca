"""How Rust values look, read from their layout. rustc's own printers are not used: with LLDB 22
they misread enums whose tag sits in a String's capacity, and read strings without a bound."""

from __future__ import annotations

import re
from itertools import islice
from typing import Any, Iterator

import lldb

from dapmcp_helper import Entry, Refusal, Shape
from dapmcp_lldb_values import Describer, Value, indexed, read, short_name, string_at, type_of

# Types that only wrap one value, and the field that holds it.
_WRAPPERS = {
    "Cell": "value", "RefCell": "value", "UnsafeCell": "value", "ManuallyDrop": "value", "MaybeDangling": "__0",
    "Mutex": "data", "RwLock": "data", "NonNull": "pointer", "Unique": "pointer", "NonZero": "__0", "Wrapping": "__0",
    "Pin": "pointer", "Ref": "value", "RefMut": "value", "MutexGuard": "lock", "Atomic": "v",
}  # fmt: skip


def field(value: Value, name: str) -> Value:
    """The nearest field of this name, since the standard library adds and removes layers."""
    level = [value]
    for _ in range(6):
        level = [child for parent in level if not parent.TypeIsPointerType() for child in _children(parent)]
        for child in level:
            if child.GetName() == name:
                return child
    raise Refusal(f"this Rust version lays out {short_name(value.GetTypeName())} in an unknown way")


def _children(value: Value) -> list[Value]:
    return [value.GetChildAtIndex(index) for index in range(value.GetNumChildren(32))]


def innermost(value: Value) -> Value:
    """The number or pointer inside newtypes."""
    while not value.TypeIsPointerType() and value.GetNumChildren(1):
        value = value.GetChildAtIndex(0)
    return value


def number(value: Value, name: str) -> int:
    return int(innermost(field(value, name)).GetValueAsUnsigned())


def _is_capacity(value: Value, address: int, depth: int = 0) -> bool:
    start = value.GetLoadAddress()
    if depth > 16 or value.TypeIsPointerType() or not start <= address < start + max(value.GetByteSize(), 1):
        return False
    if value.GetName() == "cap":
        return bool(start == address)
    return any(_is_capacity(child, address, depth + 1) for child in _children(value))


def variant(value: Value) -> Value:
    """The active variant of an enum. LLDB names each `$variant$TAG`, with the tag cut to 32 bits."""
    variants = value.GetChildAtIndex(0)
    count = variants.GetNumChildren()
    default = variants.GetChildMemberWithName("$variant$")
    tags = (variants.GetChildAtIndex(index).GetChildMemberWithName("$discr$") for index in range(count))
    tag = next((tag for tag in tags if tag.IsValid()), None)
    chosen = default if default.IsValid() else variants.GetChildAtIndex(0)
    if tag is not None:
        found = tag.GetValueAsUnsigned()
        # In a capacity the tags start at 2**63, so a small number there is a real capacity.
        is_tag = found >> 32 == 0 or not default.IsValid()
        if default.IsValid() and tag.GetByteSize() == 8 and _is_capacity(default, tag.GetLoadAddress()):
            is_tag = found >> 63 == 1
        names = (f"$variant${bits & 0xFFFFFFFF}" for bits in (found, tag.GetValueAsSigned()))
        matches = (variants.GetChildMemberWithName(name) for name in names)
        chosen = next((match for match in matches if is_tag and match.IsValid()), chosen)
    return chosen.GetChildMemberWithName("value")


def is_enum(value: Value) -> bool:
    return bool(value.GetNumChildren(1) and value.GetChildAtIndex(0).GetName() == "$variants$")


class RustDescriber(Describer):
    null = "null"
    has_c_strings = False

    def scalar(self, value: Value, basic: int) -> str:
        if basic == lldb.eBasicTypeChar32:
            return repr(chr(min(value.GetValueAsUnsigned(), 0x10FFFF)))
        return super().scalar(value, basic) if value.GetByteSize() else "()"

    def pointer(self, value: Value, target: Any) -> Shape:
        """References and boxes are shown as what they hold, as `{:?}` does."""
        shape = super().pointer(value, target)
        return shape._replace(text="", run=None) if shape.inner else shape

    def array(self, value: Value, element: Any) -> Shape:
        length = value.GetNumChildren()
        return Shape("", "[]", indexed(length, value.GetChildAtIndex), length, "array")

    def record(self, value: Value, name: str) -> Shape:
        value, kind = value.GetNonSyntheticValue(), short_name(name)
        if is_enum(value):
            active = variant(value)
            return self.plain(active, short_name(active.GetTypeName()))
        data = value.GetChildMemberWithName("data_ptr")
        if data.IsValid() and value.GetChildMemberWithName("length").IsValid():
            address, length = data.GetValueAsUnsigned(), number(value, "length")
            if re.search(r"(^&(mut )?|Box<)(str|std::path::Path|std::ffi::os_str::OsStr)\b", name):
                return string_at(value, address, length, "str")
            return self.items(value, address, length, data.GetType().GetPointeeType(), "slice")
        standard = self.standard(value, kind) if name.startswith(("std::", "alloc::", "core::")) else None
        return standard or self.plain(value, "" if name.startswith("(") else kind)

    def plain(self, value: Value, name: str) -> Shape:
        count = value.GetNumChildren()
        if not count:
            return Shape(name or "()")
        if value.GetChildAtIndex(0).GetName() != "__0":
            return self.fields(value, f"{name} ")
        return Shape(
            name, "()", lambda start: (Entry(str(i), "", value.GetChildAtIndex(i)) for i in range(start, count))
        )

    def standard(self, value: Value, kind: str) -> Shape | None:
        element = type_of(value).GetTemplateArgumentType(0)
        if kind in ("String", "PathBuf", "OsString"):
            return string_at(value, number(value, "ptr"), number(value, "len"), kind)
        if kind == "Vec":
            return self.items(value, number(value, "ptr"), number(value, "len"), element, kind)
        if kind == "VecDeque":
            ring = (number(value, "head"), number(value, "cap"))
            return self.items(value, number(value, "ptr"), number(value, "len"), element, kind, ring)
        if kind in ("HashMap", "HashSet", "BTreeMap", "BTreeSet"):
            return self.collection(value, kind)
        if kind == "BinaryHeap":
            return self(field(value, "data"))
        if kind in ("Rc", "Arc"):
            return self.shared(value, "value" if kind == "Rc" else "data")
        held = value.GetChildMemberWithName(_WRAPPERS.get("Atomic" if kind.startswith("Atomic") else kind, ""))
        if kind.startswith("NonZero") and value.GetNumChildren() == 1:
            held = innermost(value)
        return Shape(inner=lambda: held) if held.IsValid() else None

    def items(
        self, value: Value, address: int, length: int, element: Any, kind: str, ring: tuple[int, int] | None = None
    ) -> Shape:
        def item(index: int) -> Value:
            slot = (ring[0] + index) % max(ring[1], 1) if ring else index
            return value.CreateValueFromAddress("item", address + slot * element.GetByteSize(), element)

        return Shape("", "[]", indexed(length, item), length, kind)

    def shared(self, value: Value, name: str) -> Shape | None:
        pointer = innermost(field(value, "ptr"))
        held = value.GetTypeName().split("<", 1)[1]
        if held.startswith(("str,", "str>")):
            counts = 2 * pointer.GetByteSize()
            return string_at(value, pointer.GetValueAsUnsigned() + counts, number(value, "length"), "str")
        if held.startswith(("[", "dyn ", "(dyn ")):
            return None
        return Shape(inner=lambda: pointer.Dereference().GetChildMemberWithName(name))

    def collection(self, value: Value, kind: str) -> Shape:
        is_hashed = kind.startswith("Hash")
        length = number(value, "items" if is_hashed else "length")

        def entries(start: int) -> Iterator[Entry]:
            pairs = _buckets(value) if is_hashed else _tree(value if kind == "BTreeMap" else field(value, "map"))
            for index, (key, item) in enumerate(islice(pairs, start, length), start):
                yield self.keyed(key(), item()) if kind.endswith("Map") else Entry(f"[{index}]", "", key())

        return Shape("", "{}", entries, length, kind)


def _lazy(owner: Value, address: int, kind: Any, child: int | None = None) -> Any:
    def make() -> Value:
        made = owner.CreateValueFromAddress("item", address, kind)
        return made if child is None else made.GetChildAtIndex(child)

    return make


def _buckets(value: Value) -> Iterator[tuple[Any, Any]]:
    """hashbrown: a control byte for each bucket, and the buckets below them in reverse."""
    table = field(value, "table")
    pair = type_of(table).GetTemplateArgumentType(0).GetCanonicalType()
    control, buckets = number(table, "ctrl"), number(table, "bucket_mask") + 1
    for first in range(0, buckets, 4096):
        for index, byte in enumerate(read(value, control + first, min(4096, buckets - first)), first):
            if byte < 0x80:
                address = control - (index + 1) * pair.GetByteSize()
                yield _lazy(value, address, pair, 0), _lazy(value, address, pair, 1)


def _tree(value: Value) -> Iterator[tuple[Any, Any]]:
    """An inner node is a leaf followed by its edges."""
    root = variant(field(value, "root"))
    if not root.GetNumChildren():
        return
    key, item = (type_of(value).GetTemplateArgumentType(index) for index in (0, 1))
    pointer = innermost(field(root, "node"))
    leaf, word = pointer.GetType().GetPointeeType(), pointer.GetByteSize()

    def walk(address: int, height: int) -> Iterator[tuple[Any, Any]]:
        node = value.CreateValueFromAddress("node", address, leaf)
        keys, items = (node.GetChildMemberWithName(name).GetLoadAddress() for name in ("keys", "vals"))
        count = min(node.GetChildMemberWithName("len").GetValueAsUnsigned(), 11)
        for index in range(count + 1):
            if height:
                edge = read(value, address + leaf.GetByteSize() + index * word, word)
                yield from walk(int.from_bytes(edge, "little"), height - 1)
            if index < count:
                yield (
                    _lazy(value, keys + index * key.GetByteSize(), key),
                    _lazy(value, items + index * item.GetByteSize(), item),
                )

    yield from walk(pointer.GetValueAsUnsigned(), min(number(root, "height"), 32))
