"""Checks the arguments of the package's functions against their annotations, so that a wrong one is a `UsageError`."""

import difflib
import functools
import inspect
import operator
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from hitforge.errors import UsageError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Class = TypeVar("_Class", bound=type)


def checked(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Refuse unknown names and wrong types. Arrays, and annotations in quotes, are left to the function."""
    signature = inspect.signature(function)
    title = function.__qualname__.removesuffix(".__init__")

    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **options: _Parameters.kwargs) -> _Result:
        for name in options.keys() - signature.parameters.keys():
            nearest = difflib.get_close_matches(name, signature.parameters, 1)
            advice = f"; did you mean {nearest[0]}?" if nearest else ""
            raise UsageError(f"{title} has no option called {name}{advice}")
        try:
            bound = signature.bind(*arguments, **options)
        except TypeError as error:
            raise UsageError(f"{title}: {error}") from None
        for name, given in bound.arguments.items():
            # A generator can be read only once.
            value = bound.arguments[name] = tuple(given) if isinstance(given, Iterator) else given
            annotation = signature.parameters[name].annotation
            if annotation is not inspect.Parameter.empty and not _suits(value, annotation):
                raise UsageError(f"{name} is {reprlib.repr(value)}: give {_describe(annotation)}")
        return function(*bound.args, **bound.kwargs)

    return call


def checked_fields(dataclass: _Class) -> _Class:
    """The same for the constructor of a dataclass."""
    setattr(dataclass, "__init__", checked(vars(dataclass)["__init__"]))  # noqa: B010
    return dataclass


def _suits(value: Any, annotation: Any) -> bool:
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return any(_suits(value, part) for part in parts)
    if kind is Any or not isinstance(kind, type) or getattr(kind, "_is_protocol", False):
        return True
    if kind is bool:
        return isinstance(value, bool) or (getattr(value, "dtype", None) == "bool" and value.ndim == 0)
    if kind is int:
        return _is_whole(value)
    if kind is Mapping:
        return isinstance(value, Mapping) and all(_suits(key, parts[0]) for key in value)
    if kind in (Iterable, tuple):
        is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        return is_several and (kind is tuple or all(_suits(one, parts[0]) for one in value))
    return isinstance(value, kind)


def _is_whole(value: Any) -> bool:
    """Whether it is an integer of Python or NumPy, and neither a truth value nor masked."""
    try:
        operator.index(value)
    except TypeError:
        return False
    return not isinstance(value, bool) and not getattr(value, "mask", False)


def _describe(annotation: Any) -> str:
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return " or ".join(map(_describe, parts))
    if kind is Iterable:
        return f"a list of ({_describe(parts[0])})"
    return "None" if kind is type(None) else str(kind.__name__)
