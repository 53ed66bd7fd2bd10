"""Digests of a user's code and data, by which a resume can tell whether they have changed.

The digest of a function covers its bytecode, and every value and function that it refers to. So a
comment, a docstring or a moved line changes nothing, and neither does another version of JAX.
Code in an installed library counts only by its name.
"""

import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import importlib.util
import inspect
import numbers
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType

import jax
import numpy as np

from jaxplore.core.explorer import BaseExplorer
from jaxplore.systems.custom import Custom

Named = dict[str, object]

_DEEPEST = 40
_LIBRARIES = {"jaxplore", "jax", "jaxlib", "numpy", "flax", "optax", "brax", "mujoco"}
_INSTALLED = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = Path(inspect.__file__).parent
_OPERATORS = "add", "sub", "mul", "truediv", "matmul", "pow"
_SPECIAL_METHODS = {
    *("__init__", "__post_init__", "__call__", "__getitem__", "__iter__", "__len__", "__neg__"),
    *(f"__{side}{operator}__" for operator in _OPERATORS for side in ("", "r", "i")),
}
_WAYS_TO_LOG = "append", "extend", "add", "put", "write"
_PLAIN = str, bytes, numbers.Number, np.generic, PurePath, range, slice, np.dtype, re.Pattern


class Digests:
    """Makes the digests of one object, and of all that it refers to.

    The package that defines this object counts as the user's own, even if it is installed.
    """

    def __init__(self, root: object) -> None:
        root = innermost(root)
        while isinstance(root, functools.partial):
            root = innermost(root.func)
        kind = root if isinstance(root, type | FunctionType | MethodType) else type(root)
        self._own_package = None if _is_a_table(root) else _package(kind.__module__)
        # Each object is held, so that its `id` is not reused.
        self._made: dict[int, tuple[object, str]] = {}

    def is_users(self, module: str | None) -> bool:
        """Whether the module of this name is the user's own code."""
        package = _package(module)
        file = vars(sys.modules[package]).get("__file__") if package in sys.modules else None
        if _is_well_known(package, file):
            return False
        return package == self._own_package or not _is_installed(file)

    def by_name(self, value: object) -> dict[str, str]:
        """The digest of each part of a value, by name. The value's own code has the empty name."""
        return {name: self.of(part) for name, part in self._ingredients(value).items()}

    def of(self, value: object, depth: int = 0) -> str:
        """The digest of a value, as 12 hexadecimal digits."""
        if value is None or isinstance(value, (*_PLAIN, enum.Enum)):
            plain = value.item() if isinstance(value, np.generic) else value
            return _hashed(repr(plain).encode())
        if isinstance(value, np.ndarray | jax.Array):
            return _hashed(_array_bytes(value))
        if isinstance(value, set | frozenset):
            return self.of(sorted(self.of(_as_a_member(one), depth + 1) for one in value))
        if id(value) not in self._made and depth < _DEEPEST:
            # A part that refers back to this value gets the empty digest.
            self._made[id(value)] = value, ""
            parts = self._ingredients(value).items()
            digests = sorted((name, self.of(part, depth + 1)) for name, part in parts)
            self._made[id(value)] = value, _hashed(repr(digests).encode())
        return self._made.get(id(value), (None, ""))[1]

    def _ingredients(self, value: object) -> Named:
        match value:
            case Mapping():
                return {self.of(key): entry for key, entry in value.items()}
            case list() | tuple():
                entries: Named = {str(index): entry for index, entry in enumerate(value)}
                is_users = self.is_users(type(value).__module__)
                return entries | {"": type(value)} if is_users else entries
            case CodeType():
                return {"": list(_instructions(value))}
            case functools.partial():
                return {"": value.func, "arguments": value.args, **value.keywords}
            case MethodType():
                return {"": value.__func__, "self": value.__self__}
            case staticmethod() | classmethod():
                return {"": value.__func__}
            case property():
                return {"": value.fget}
            case functools.cached_property():
                return {"": value.func}
            case ModuleType():
                return {"": self._module(value.__name__)}
            case type():
                return self._of_a_class(value)
            case FunctionType() if self.is_users(value.__globals__.get("__name__")):
                return self._of_a_function(value)
        # A function that is wrapped, such as by `jit`.
        if (inner := _wrapped_by(value)) is not None:
            return self._ingredients(inner)
        if isinstance(value, FunctionType):
            is_made_to_order = "<locals>" in value.__qualname__
            return {"": library_name(value)} | (_closure(value) if is_made_to_order else {})
        return self._of_an_instance(value)

    def _of_a_function(self, function: FunctionType) -> Named:
        found: Named = {"": (function.__code__, function.__defaults__, function.__kwdefaults__)}
        scopes = {"LOAD_GLOBAL": function.__globals__, "LOAD_DEREF": _closure(function)}
        steps = list(_with_inner_code(function.__code__))

        # What the function itself changes, such as a counter or a log, is no part of the model.
        changed = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        for index, step in enumerate(steps):
            name = step.argval
            if step.opname == "IMPORT_NAME":
                found[name] = self._module(name)
            scope = scopes.get(step.opname)
            if not scope or name not in scope or name in changed:
                continue
            value = scope[name]
            attribute, key = _what_is_read(*steps[index + 1 : index + 3])
            if attribute in _WAYS_TO_LOG and self._may_be_a_log(value):
                changed.add(name)
            elif attribute in self._namespace(value):  # of `args.size`, only the size counts
                found[f"{name}.{attribute}"] = self._namespace(value)[attribute]
            elif key and isinstance(value, dict) and key in value:
                found[f"{name}.{key}"] = value[key]
            else:
                found[name] = value
        return {name: value for name, value in found.items() if name not in changed}

    def _namespace(self, value: object) -> Named:
        """The attributes of an object, or of one of the user's modules."""
        if isinstance(value, type):
            return {name: one for name, one in vars(value).items() if isinstance(one, _PLAIN)}
        is_a_library = isinstance(value, ModuleType) and not self.is_users(value.__name__)
        return {} if is_a_library else _attributes(value)

    def _may_be_a_log(self, value: object) -> bool:
        return not (isinstance(value, ModuleType | type) or self.is_users(type(value).__module__))

    def _of_a_class(self, kind: type) -> Named:
        found: Named = {"": kind.__name__}
        for base in reversed(kind.__mro__):
            if self.is_users(base.__module__):
                names = (n for n in vars(base) if not n.startswith("__") or n in _SPECIAL_METHODS)
                found |= {name: vars(base)[name] for name in names}
        return found

    def _of_an_instance(self, value: object) -> Named:
        """The parts of an instance.

        A library's object counts in full only if it is data, which shows in that it can be equal
        to another. Otherwise, as with a logger or a progress bar, only its arrays and the user's
        functions count.
        """
        found: Named = {"": type(value)}
        if (fields := self.fields_of(value)) is not None:
            may_change = ("budget", "mesh") if isinstance(value, BaseExplorer) else ()
            return found | {name: fields[name] for name in fields if name not in may_change}
        leaves = jax.tree.leaves(value)
        if not (len(leaves) == 1 and leaves[0] is value):
            return found | {"leaves": leaves}
        if _is_a_table(value):
            return found | {"values": np.asarray(value)}
        if isinstance(value, Sequence):
            return found | {"entries": list(value)}
        is_at_work = callable(value) or isinstance(value, contextlib.AbstractContextManager)
        if type(value).__eq__ is not object.__eq__ and not is_at_work:
            with contextlib.suppress(TypeError):  # it cannot be copied
                return found | {"state": value.__reduce_ex__(4)[1:3]}
        held = {name: one for name, one in _attributes(value).items() if self._counts(one)}
        return found | held | {"name": getattr(value, "__name__", None)}

    def _counts(self, attribute: object) -> bool:
        if isinstance(attribute, FunctionType):
            return self.is_users(attribute.__globals__.get("__name__"))
        return isinstance(attribute, np.ndarray | jax.Array)

    def fields_of(self, value: object) -> Named | None:
        """What an object was made from, if it is a dataclass, a `Custom`, or the user's own."""
        if isinstance(value, Custom):
            return value.made_from
        kind = type(value)
        is_users = self.is_users(kind.__module__)
        fields: Named = {}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in dataclasses.fields(value))
            fields = {name: getattr(value, name, None) for name in names}
            if not is_users or not all(map(self._is_users_or_bare, kind.__mro__)):
                return fields  # a library may keep more on the object, such as a cache
        if not is_users:
            return None
        return fields | {
            name: one
            for name, one in _attributes(value).items()
            if not isinstance(inspect.getattr_static(kind, name, None), functools.cached_property)
        }

    def _is_users_or_bare(self, kind: type) -> bool:
        return kind is object or self.is_users(kind.__module__)

    def _module(self, name: str) -> object:
        """The code of a user's module, which need not be imported yet; or a library's name."""
        with contextlib.suppress(ImportError, OSError, SyntaxError, ValueError):
            top = importlib.util.find_spec(package := _package(name))
            if top and not _is_well_known(package, top.origin) and not _is_installed(top.origin):
                found = importlib.util.find_spec(name)
                if found and found.origin and found.origin.endswith(".py"):
                    return compile(Path(found.origin).read_bytes(), "", "exec", optimize=2)
        return name


def library_name(function: Callable) -> str:
    """A name such as `jax.ravel`.

    The module within the package is left out, as releases move it.
    """
    return f"{_package(function.__module__)}.{function.__name__}"


def innermost(value: object) -> object:
    """What is inside wrappers such as `jit`. A method or a user's decorator is not opened."""
    while (inner := _wrapped_by(value)) is not None:
        if isinstance(value, FunctionType) and not _is_installed(value.__code__.co_filename):
            break
        value = inner
    return value


def _wrapped_by(value: object) -> object | None:
    # A method passes on its function's `__wrapped__`, which has lost the object.
    if not callable(value) or isinstance(value, MethodType | type):
        return None
    return _attributes(value).get("__wrapped__")


def _is_a_table(value: object) -> bool:
    """Whether a value is data that converts to an array, such as a DataFrame."""
    return "__array__" in dir(type(value))


def _as_a_member(value: object) -> object:
    """What counts of a member of a set.

    An object that is hashed by its address comes in no fixed order, so what it refers to is not
    followed.
    """
    if value is None or callable(value) or type(value).__hash__ is not object.__hash__:
        return value
    return {name: one for name, one in _attributes(value).items() if isinstance(one, _PLAIN)}


def _what_is_read(first: dis.Instruction, second: dis.Instruction | None = None) -> tuple[str, str]:
    """The attribute, or else the key, that the next two instructions read from a value."""
    if first.opname in ("LOAD_ATTR", "LOAD_METHOD"):
        return first.argval, ""
    is_a_subscript = second and (second.opname == "BINARY_SUBSCR" or second.argrepr == "[]")
    is_a_text = first.opname == "LOAD_CONST" and isinstance(first.argval, str)
    return "", first.argval if is_a_subscript and is_a_text else ""


def _is_well_known(package: str, file: str | None) -> bool:
    """Whether a package is one that jaxplore uses, or is really of the standard library."""
    is_elsewhere = file and file.endswith(".py") and _STANDARD_LIBRARY not in Path(file).parents
    return package in _LIBRARIES or (package in sys.stdlib_module_names and not is_elsewhere)


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_installed(file: str | None) -> bool:
    return file is not None and not _INSTALLED.isdisjoint(Path(file).parts)


def _hashed(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()


def _array_bytes(array: np.ndarray | jax.Array) -> bytes:
    if isinstance(array, jax.core.Tracer) or (isinstance(array, jax.Array) and array.is_deleted()):
        return b""
    if isinstance(array, jax.Array) and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        array = jax.random.key_data(array)
    values = np.asarray(array)
    if values.dtype == object:  # the bytes of such an array are memory addresses
        return repr([one for one in values.flat if isinstance(one, _PLAIN)]).encode()
    return f"{values.dtype}{values.shape}".encode() + values.tobytes()


def _attributes(value: object) -> Named:
    """What an object holds, whether in its `__dict__`, in slots, or as a named tuple."""
    found: Named = dict(getattr(value, "__dict__", {}))
    for base in type(value).__mro__:
        members = vars(base)
        if isinstance(value, tuple) and "_fields" in members:
            found |= dict(zip(members["_fields"], value, strict=True))
        elif "__slots__" in members:
            for name, slot in members.items():
                if isinstance(slot, MemberDescriptorType):
                    with contextlib.suppress(AttributeError):  # the slot has no value yet
                        found[name] = slot.__get__(value)
    return found


def _closure(function: FunctionType) -> Named:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the variable has no value yet
            found[name] = cell.cell_contents
    return found


def _with_inner_code(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of a function, and of the functions that are defined inside it."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _instructions(code: CodeType) -> Iterator[object]:
    """The instructions of some code, normalised so that its layout in lines does not matter."""
    yield code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    steps: list[dis.Instruction] = []
    places = {}
    for step in dis.get_instructions(code):
        places[step.offset] = len(steps)
        if step.opcode in dis.haslocal and isinstance(step.argval, tuple):
            # From Python 3.13 on, two such instructions on one line are joined.
            pairs = zip(re.findall("LOAD_FAST|STORE_FAST", step.opname), step.argval, strict=True)
            steps += [step._replace(opname=name, argval=value) for name, value in pairs]
        elif step.opname not in ("NOP", "EXTENDED_ARG"):
            steps.append(step)
    for step in steps:
        if step.opcode in dis.hasjrel:
            yield step.opname, places[step.argval]
        elif step.opcode in dis.hasconst and step.arg is not None:
            yield step.opname, code.co_consts[step.arg]
        else:
            yield step.opname.removesuffix("_BORROW"), step.argval
