"""Says which setting is wrong, by its full name, and what was probably meant."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import inspect


def explain(error: msgspec.ValidationError, data: Any, model: type, where: str) -> str:
    """`error` came of converting `data`, the table named `where`, to `model`."""
    return _locate(data, inspect.type_info(model), where) or _reworded(error, where)


def _locate(data: Any, model: inspect.Type, where: str) -> str | None:
    """The problem by its full name, which msgspec leaves out for the keys of a table."""
    if isinstance(model, inspect.UnionType):
        return next(filter(None, (_locate(data, option, where) for option in model.types)), None)
    if isinstance(model, inspect.LiteralType) and data not in model.values:
        return f"Bad setting {where}: {data!r} is not one of {', '.join(map(str, model.values))}"
    if isinstance(model, inspect.CollectionType) and isinstance(data, list):
        return next(filter(None, (_locate(item, model.item_type, where) for item in data)), None)
    if not isinstance(data, dict) or not isinstance(model, inspect.StructType | inspect.DictType):
        return None
    types = {f.encode_name: f.type for f in model.fields} if isinstance(model, inspect.StructType) else {}
    for key, value in data.items():
        name = f"{where}.{key if key.isprintable() else repr(key)}".lstrip(".")
        if isinstance(model, inspect.StructType) and key not in types:
            return f"Unknown setting {name}. {_suggestion(key, types)}"
        if problem := _locate(
            value, model.value_type if isinstance(model, inspect.DictType) else types[key], name
        ):
            return problem
    if isinstance(model, inspect.StructType):
        try:
            msgspec.convert(data, model.cls)
        except msgspec.ValidationError as error:
            return _reworded(error, where)
    return None


def _suggestion(key: str, known: Mapping[str, inspect.Type]) -> str:
    """The nearest key of this table, or of a table in it, since keys are often put one level too high."""
    names = {
        inner.encode_name: f"{table}.{inner.encode_name}"
        for table, model in known.items()
        if isinstance(model, inspect.StructType)
        for inner in model.fields
    } | {name: name for name in known}
    return f"Did you mean {names[difflib.get_close_matches(key.lower(), names, n=1, cutoff=0)[0]]}?"


def _reworded(error: msgspec.ValidationError, where: str) -> str:
    problem, _, path = str(error).partition(" - at `$")
    name = (where + re.sub(r"`$", "", path)).lstrip(".")
    return f"Bad setting{' ' + name if name else ''}: {problem}"
