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
import itertools
import numbers
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType

import jax
import numpy as np

from jaxplore.core.explorer import BaseExplorer
from jaxplore.systems.custom import Custom

Named = dict[str, object]

_DEEPEST = 40
_LIBRARIES = {"jaxplore", "jax", "jaxlib", "numpy", "flax", "optax", "brax", "mujoco"}
_INSTALLED = {"site-packages", "dist-packages"}
_SPECIAL_METHODS = "__init__", "__post_init__", "__call__", "__getitem__"
_WAYS_TO_LOG = "append", "extend", "add", "put", "write"
_PLAIN = str, bytes, numbers.Number, np.generic, PurePath, range, slice, np.dtype, re.Pattern


class Digests:
    """Makes the digests of one object, and of all that it refers to.

    The package that defines this object counts as the user's own, even if it is installed.
    """

    def __init__(self, root: object) -> None:
        kind = root if isinstance(root, type | FunctionType | MethodType) else type(root)
        self._own_package = _package(kind.__module__)
        # Each object is held, so that its `id` is not reused.
        self._made: dict[int, tuple[object, str]] = {}

    def is_users(self, module: str | None) -> bool:
        """Whether the module of this name is the user's own code."""
        package = _package(module)
        if package in _LIBRARIES or package in sys.stdlib_module_names:
            return False
        file = vars(sys.modules[package]).get("__file__") if package in sys.modules else None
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
            return self.of(sorted(self.of(member, depth + 1) for member in value))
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
                return {str(index): entry for index, entry in enumerate(value)}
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
        if callable(value) and (inner := inspect.unwrap(value)) is not value:
            return self._ingredients(inner)
        if isinstance(value, FunctionType):
            is_made_to_order = "<locals>" in value.__qualname__
            return {"": library_name(value)} | (_closure(value) if is_made_to_order else {})
        return self._of_an_instance(value)

    def _of_a_function(self, function: FunctionType) -> Named:
        found: Named = {"": (function.__code__, function.__defaults__, function.__kwdefaults__)}
        closure, steps = _closure(function), list(_with_inner_code(function.__code__))

        # What the function itself changes, such as a counter or a log, is no part of the model.
        changed = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        for step, following in itertools.pairwise(steps):
            name = step.argval
            if step.opname == "IMPORT_NAME":
                found[name] = self._module(name)
            scope = {"LOAD_GLOBAL": function.__globals__, "LOAD_DEREF": closure}.get(
                step.opname, {}
            )
            if not scope or name not in scope or name in changed:
                continue
            attribute = following.argval if following.opname in ("LOAD_ATTR", "LOAD_METHOD") else ""
            value = scope[name]
            if attribute in _WAYS_TO_LOG and not isinstance(value, ModuleType):
                changed.add(name)
            elif attribute in self._namespace(value):  # of `args.size`, only the size counts
                found[f"{name}.{attribute}"] = self._namespace(value)[attribute]
            else:
                found[name] = value
        return {name: value for name, value in found.items() if name not in changed}

    def _namespace(self, value: object) -> Named:
        """The attributes of an object, or of one of the user's modules."""
        is_a_library = isinstance(value, ModuleType) and not self.is_users(value.__name__)
        return {} if is_a_library or isinstance(value, type) else _attributes(value)

    def _of_a_class(self, kind: type) -> Named:
        found: Named = {"": kind.__name__}
        for base in reversed(kind.__mro__):
            if self.is_users(base.__module__):
                names = (n for n in vars(base) if not n.startswith("__") or n in _SPECIAL_METHODS)
                found |= {name: vars(base)[name] for name in names}
        return found

    def _of_an_instance(self, value: object) -> Named:
        """The parts of an instance. In a library's object, only its fields and its arrays count."""
        found: Named = {"": type(value)}
        if (fields := self.fields_of(value)) is not None:
            may_change = ("budget", "mesh") if isinstance(value, BaseExplorer) else ()
            return found | {name: fields[name] for name in fields if name not in may_change}
        leaves = jax.tree.leaves(value)
        if not (len(leaves) == 1 and leaves[0] is value):
            return found | {"leaves": leaves}
        if "__array__" in dir(type(value)):  # such as a DataFrame
            return found | {"values": np.asarray(value)}
        attributes = _attributes(value).items()
        arrays = {name: one for name, one in attributes if isinstance(one, np.ndarray | jax.Array)}
        return found | arrays | {"name": getattr(value, "__name__", None)}

    def fields_of(self, value: object) -> Named | None:
        """What an object was made from, if it is a dataclass, a `Custom`, or the user's own."""
        if isinstance(value, Custom):
            return value.made_from
        kind = type(value)
        is_users = self.is_users(kind.__module__)
        fields: Named = {}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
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
            is_a_library = package in _LIBRARIES or package in sys.stdlib_module_names
            if top and not is_a_library and not _is_installed(top.origin):
                found = importlib.util.find_spec(name)
                if found and found.origin and found.origin.endswith(".py"):
                    return compile(Path(found.origin).read_bytes(), "", "exec", optimize=2)
        return name


def library_name(function: Callable) -> str:
    """A name such as `jax.ravel`.

    The module within the package is left out, as releases move it.
    """
    return f"{_package(function.__module__)}.{function.__name__}"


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
    return getattr(value, "__dict__", {})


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
