"""Imports a user's function, and describes their objects for a job's key."""

import hashlib
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

_LOADED: dict[str, bytes] = {}  # the source that each module of ours was made from


@contextmanager
def running(folder: Path) -> Iterator[None]:
    """The user's code can import its neighbours, and what it prints does not spoil --json."""
    sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.path.remove(str(folder))


def function(target: str, folder: Path) -> Callable[..., Any]:
    """`module:function`, from the study's folder or else from an installed package."""
    name, _, attribute = target.partition(":")
    found: Callable[..., Any] = getattr(_module(name, folder), attribute)
    return found


def _module(name: str, folder: Path) -> ModuleType:
    path, module = folder / f"{name}.py", sys.modules.get(name)
    if not path.is_file():
        if _LOADED.pop(name, None) is not None:  # another study's
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module(name)
    source = path.read_bytes()
    same_file = getattr(module, "__file__", None) == str(path)
    if module is None or not same_file or _LOADED.setdefault(name, source) != source:
        if module is not None and not same_file and name in sys.stdlib_module_names:
            raise ImportError(f"Python has a module named {name}. Rename {path.name}")
        spec = spec_from_loader(name, SourceFileLoader(name, str(path)))
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        _LOADED[name] = b""
        # Not by its loader, whose cached bytecode misses an edit within the same second.
        exec(compile(source, path, "exec"), vars(module))
        _LOADED[name] = source
    return module


def source_digest(thing: Any) -> str | None:
    """Of the module that defines a class or function, or in a notebook of the thing itself."""
    for whole in (sys.modules.get(getattr(thing, "__module__", None) or ""), thing):
        with suppress(OSError, TypeError):
            file = getattr(whole, "__file__", None)
            source = Path(file).read_bytes() if file else inspect.getsource(whole).encode()  # type: ignore[arg-type]
            return hashlib.sha256(source).hexdigest()
    methods = vars(thing).values() if isinstance(thing, type) else [thing]
    codes = [method.__code__ for method in methods if hasattr(method, "__code__")]
    return _plain([(code.co_code, code.co_consts, code.co_names) for code in codes])


def described(value: Any, depth: int = 0) -> object:
    """An object's class and parameters as JSON, the same in every process."""
    if depth > 20 or value is None or isinstance(value, str | int):
        return _plain(value)
    if isinstance(value, dict):
        return {_plain(key): described(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [described(each, depth + 1) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value))
    if inspect.iscode(value):
        return described([value.co_code, value.co_consts, value.co_names], depth + 1)
    if inspect.isfunction(value) and "<" in value.__qualname__:  # its name does not identify it
        cells = [*inspect.getclosurevars(value).nonlocals.values()]
        own = [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
        return [source_digest(value), described(own, depth + 1)]
    if inspect.ismethod(value):
        return [described(part, depth + 1) for part in (value.__func__, value.__self__)]
    if isinstance(value, type) or inspect.isroutine(value):
        return [getattr(value, "__qualname__", None), source_digest(value)]
    if hasattr(value, "tolist"):
        return described(value.tolist(), depth + 1)
    if hasattr(value, "get_params"):
        return [described(type(value)), described(value.get_params(deep=False), depth + 1)]
    if hasattr(value, "fit") and hasattr(value, "__dict__"):
        return [described(type(value)), described(vars(value), depth + 1)]
    return _plain(value)


def _plain(value: object) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
