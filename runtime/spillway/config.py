"""The service's settings, as `spillway.toml` gives them."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field, inspect
from yarl import URL

from spillway.agent.config import AgentConfig
from spillway.settings import Price, Recovery

T = TypeVar("T")
Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=1)]


class ConfigError(Exception):
    """A setting is wrong. The message says which, and why."""


class Limits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each holds for one process."""

    concurrent_sends: Count = 2_000
    """Sends of conversations that may run at once."""
    event_backlog: Count = 10_000
    """Events that a reader of a conversation may fall behind by."""


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8787
    upstream: str = "https://api.anthropic.com"
    store: Annotated[str, Meta(min_length=1)] = "spillway.db"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    ping_seconds: Seconds = 10
    """How long a stream may be silent because of Spillway before it is pinged."""
    upstream_idle_seconds: Seconds = 600
    """How long the upstream may be silent before its call counts as failed."""
    lease_seconds: Seconds = 15
    """How long a replica may be silent before another takes over its sends."""
    shutdown_seconds: Seconds = 25
    """How long work in progress has to finish after a signal to stop."""
    limits: Limits = Limits()
    recovery: Recovery = Recovery()
    agents: dict[str, AgentConfig] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)

    def __post_init__(self) -> None:
        url = URL(self.upstream)
        if url.scheme not in ("http", "https") or not url.host or url.query_string or url.fragment:
            raise ValueError("upstream must be an http or https URL, such as https://api.anthropic.com")
        if url.user or url.password:
            raise ValueError(
                "upstream must not hold a user or password: each caller brings its own credential"
            )
        if url.path.rstrip("/").endswith(("/v1", "/v1/messages")):
            raise ValueError("upstream must be the base URL, without /v1: Spillway adds each request's path")
        if (
            url.port == self.port
            and url.host in ("localhost", "127.0.0.1", "::1")
            and self.host in (url.host, "127.0.0.1", "0.0.0.0")
        ):
            raise ValueError("upstream is Spillway's own address, so every request would loop")

    def recovery_for(self, agent: str) -> Recovery:
        return self.agents[agent].recovery if agent in self.agents else self.recovery


def load_config(path: Path | None, overrides: Mapping[str, Any]) -> Config:
    """`overrides` are the flags and variables that were given, which beat the file."""
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from error
    return parse_config({**data, **overrides})


def parse_config(data: Mapping[str, Any]) -> Config:
    shared, agents = data.get("recovery", {}), data.get("agents")
    if isinstance(shared, dict) and isinstance(agents, dict):
        _convert(shared, Recovery, "recovery")
        data = {**data, "agents": {name: _inheriting(agent, shared) for name, agent in agents.items()}}
    return _convert(data, Config, "")


def _inheriting(agent: Any, shared: dict[str, Any]) -> Any:
    if isinstance(agent, dict) and isinstance(own := agent.get("recovery", {}), dict):
        return {**agent, "recovery": shared | own}
    return agent


def _convert(data: Any, model: type[T], where: str) -> T:
    try:
        return msgspec.convert(data, model)
    except msgspec.ValidationError as error:
        problem = _locate(data, inspect.type_info(model), where)
        raise ConfigError(problem or _reworded(error, where)) from error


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
        name = f"{where}.{key}".lstrip(".")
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
    if key in Recovery.__struct_fields__ and "recovery" in known:
        return f"Did you mean recovery.{key}?"
    return f"Did you mean {difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)[0]}?"


def _reworded(error: msgspec.ValidationError, where: str) -> str:
    problem, _, path = str(error).partition(" - at `$")
    name = (where + re.sub(r"`$", "", path)).lstrip(".")
    return f"Bad setting{' ' + name if name else ''}: {problem}"
