"""The OpenAPI description of the API."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

from msgspec import json

from spillway.agent.events import AnyEvent
from spillway.service.conversations.forms import Failure
from spillway.service.conversations.routes import ROUTES, Route

JSON, EVENTS = "application/json", "text/event-stream"
REFUSALS = (
    "400: the message names the field. 404: no such conversation or send for this caller. "
    "409: the conversation is not in a state to do this. 503: try again, with the same Idempotency-Key."
)


@cache
def describe() -> dict[str, Any]:
    types = [Failure, AnyEvent, *(each for route in ROUTES for each in (route.takes, route.gives) if each)]
    listed, components = json.schema_components(types, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(types, listed, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Spillway conversations", "version": version("spillway-runtime")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}, {}],
    }


def _operation(route: Route, schemas: dict[Any, Any]) -> dict[str, Any]:
    parameters = [_parameter(name, "path") for name in re.findall(r"{(\w+)}", route.path)]
    parameters += [_parameter(name, "query", kind) for name, kind in route.query]
    operation: dict[str, Any] = {
        "operationId": route.name,
        "summary": route.summary,
        "parameters": parameters,
    }
    if route.takes:
        parameters.append(_parameter("Idempotency-Key", "header"))
        operation["requestBody"] = {"required": True, "content": {JSON: {"schema": schemas[route.takes]}}}
    if route.streams:
        parameters.append(_parameter("Last-Event-ID", "header", "integer"))
    content = {JSON: {"schema": schemas[route.gives]}} if route.gives else {}
    content |= {EVENTS: {"schema": schemas[AnyEvent]}} if route.streams else {}
    done = (
        {"200": {"description": "Done", "content": content}} if content else {"204": {"description": "Done"}}
    )
    refused = {"description": REFUSALS, "content": {JSON: {"schema": schemas[Failure]}}}
    return operation | {"responses": done | {"default": refused}}


def _parameter(name: str, place: str, kind: str = "string") -> dict[str, Any]:
    return {"name": name, "in": place, "required": place == "path", "schema": {"type": kind}}
