"""How Python values look. Built-in containers and plain objects are read without running any of
the program's code; only a class's own `__repr__` runs, and not for long."""

from __future__ import annotations

import collections
import types
from itertools import islice
from typing import Any, Callable, Iterable, Iterator

from dapmcp_helper import CUT, Entry, Shape, preview
from dapmcp_python_threads import Overdue, within

REPR_SECONDS = 1.0
LONGEST_REPR = 2000
_SCALARS = (type(None), bool, float, complex, range, slice, type(Ellipsis))
_SEQUENCES: dict[Any, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", collections.deque: "[]"}
_hung_types: set[type] = set()


def _sequence(items: Callable[[], Iterable[Any]]) -> Callable[[int], Iterator[Entry]]:
    return lambda start: (Entry(f"[{i}]", "", item) for i, item in enumerate(islice(items(), start, None), start))


def _fields(value: Any) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []
    for cls in reversed(type(value).__mro__):
        for name, slot in vars(cls).items() if "__slots__" in vars(cls) else ():
            if isinstance(slot, types.MemberDescriptorType):
                try:
                    found.append((name, slot.__get__(value)))
                except AttributeError:
                    continue
    try:
        found.extend(object.__getattribute__(value, "__dict__").items())
    except (AttributeError, TypeError):
        pass
    return [(name, field) for name, field in found if not str(name).startswith("__")]


def _named(fields: Callable[[], Iterable[tuple[str, Any]]]) -> Callable[[int], Iterator[Entry]]:
    return lambda start: (Entry(str(name), f"{name}=", field) for name, field in islice(fields(), start, None))


class Describer:
    """With `inert`, not even a `__repr__` is called."""

    def __init__(self, inert: bool = False) -> None:
        self.inert = inert

    def __call__(self, value: Any) -> Shape:
        cls = type(value)
        if cls is int:
            return Shape(repr(value) if value.bit_length() < 4000 else f"<int of {value.bit_length()} bits>")
        if cls in _SCALARS:
            return Shape(repr(value))
        if cls in (str, bytes, bytearray):
            return Shape(length=len(value), kind=cls.__name__, quoted=lambda at, count: repr(value[at : at + count]))
        if cls is dict or cls in _SEQUENCES:
            return self.container(value, cls)
        if cls is types.FunctionType or cls is types.MethodType:
            return Shape(f"<function {getattr(value, '__qualname__', '?')}>")
        if cls is types.ModuleType:
            return Shape(f"<module {vars(value).get('__name__')}>", entries=_named(lambda: _fields(value)))
        return self.instance(value, cls)

    def container(self, value: Any, base: Any) -> Shape:
        name, length = type(value).__name__, base.__len__(value)
        plain = type(value) in (dict, list, tuple) or type(value) is set and length > 0
        text = "" if plain else f"{name} "
        if issubclass(base, dict):
            return Shape(text, "{}", lambda start: self.pairs(base.items(value), start), length, name)
        brackets = "(,)" if base is tuple and length == 1 else _SEQUENCES[base]
        return Shape(text, brackets, _sequence(lambda: base.__iter__(value)), length, name)

    def pairs(self, items: Iterable[tuple[Any, Any]], start: int) -> Iterator[Entry]:
        for key, item in islice(items, start, None):
            shown = repr(key) if type(key) is str and len(key) < 60 else preview(self, key, 60)[0]
            yield Entry(f"[{shown}]", f"{shown}: ", item)

    def instance(self, value: Any, cls: type) -> Shape:
        owner = next(base for base in cls.__mro__ if "__repr__" in vars(base))
        own_repr = vars(owner)["__repr__"]
        if issubclass(cls, tuple) and "_fields" in vars(owner):
            return Shape(cls.__name__, "()", _named(lambda: zip(vars(owner)["_fields"], tuple.__iter__(value))))
        bases: tuple[Any, ...] = (collections.OrderedDict, dict, *_SEQUENCES)
        base = next((base for base in bases if issubclass(cls, base)), None)
        if base and (self.inert or owner.__module__ in ("builtins", "collections")):
            return self.container(value, base)
        fields = _named(lambda: _fields(value))
        is_generated = "__dataclass_fields__" in vars(owner) and hasattr(own_repr, "__wrapped__")
        runs_code = self.inert and owner not in (type, types.GeneratorType)
        if owner is object or is_generated or runs_code:
            return Shape(cls.__name__, "()", fields) if _fields(value) else Shape(f"<{cls.__name__}>")
        try:
            if cls in _hung_types:
                raise Overdue
            text = within(REPR_SECONDS, lambda: repr(value))
        except Overdue:
            _hung_types.add(cls)
            return Shape(f"<{cls.__name__}: its __repr__ did not return>", entries=fields)
        except Exception as error:
            return Shape(f"<{cls.__name__}: its __repr__ raised {type(error).__name__}>", entries=fields)
        text = " ".join(text[:LONGEST_REPR].split()) if "\n" in text else text
        text = text if len(text) < LONGEST_REPR else text[:LONGEST_REPR] + CUT
        if base:
            return self.container(value, base)._replace(text=text, brackets="")
        is_simple = isinstance(value, type) or owner.__module__ == "enum" or not _fields(value)
        return Shape(text, entries=None if is_simple else fields)
