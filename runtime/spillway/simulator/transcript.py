"""Loads a recorded conversation in the Messages format."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .blocks import as_blocks
from .errors import Json, Rejection
from .prompt import read_message, read_system, read_tools

NON_SPACE = re.compile(r"\S")


class TranscriptError(ValueError):
    """The file cannot be replayed. The message says where and why."""


@dataclass(frozen=True)
class Transcript:
    system: str | list[Json] | None
    tools: list[Json]
    messages: list[Json]

    def steps(self) -> Iterator[tuple[int, list[Json]]]:
        """The index and content blocks of each assistant message."""
        for index, message in enumerate(self.messages):
            if message["role"] == "assistant":
                yield index, as_blocks(message["content"])


class Documents(json.JSONDecoder):
    """Reads JSON values one after another, each with its line, so JSON Lines needs no second parser."""

    def decode(self, s: str, *_: object) -> list[tuple[int, Any]]:
        documents, line, counted, end = [], 1, 0, 0
        while start := NON_SPACE.search(s, end):
            line += s.count("\n", counted, start.start())
            counted = start.start()
            value, end = self.raw_decode(s, counted)
            documents.append((line, value))
        return documents


def load_transcript(path: str | os.PathLike[str]) -> Transcript:
    """Takes an object with `messages`, a list of messages or JSON Lines, each plain or as `.gz`."""
    try:
        data = Path(path).read_bytes()
        if Path(path).suffix.lower() == ".gz":
            data = gzip.decompress(data)
        return assemble(json.loads(data, cls=Documents))
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"
    except UnicodeError as error:
        cause = f"not Unicode text; save it as UTF-8 ({error})"
    except OSError as error:
        cause = error.strerror or str(error)
    except (EOFError, zlib.error) as error:
        cause = f"damaged gzip data: {error}"
    except Rejection as rejection:
        cause = rejection.message
    raise TranscriptError(f"{path}: {cause}")


def assemble(documents: list[tuple[int, Any]]) -> Transcript:
    head: Json = {}
    match documents:
        case [(_, list(messages))]:
            head, documents = {"messages": messages}, []
        case [(_, dict(first)), *rest] if first.keys() & {"system", "tools", "messages"}:
            if "role" not in first:
                head, documents = first, rest
    listed = head.get("messages") or []
    if not isinstance(listed, list):
        raise Rejection("messages: Input should be a valid list")
    located = [(f"messages.{index}", message) for index, message in enumerate(listed)]
    located += [(f"line {line}: message", message) for line, message in documents]
    if not located:
        raise Rejection("no messages: expected an object with `messages`, a list, or one message a line")
    system, tools = head.get("system") or None, head.get("tools") or []
    checks = [(read_system, "system", system or []), (read_tools, "tools", tools)]
    for read, where, value in [*checks, *((read_message, *each) for each in located)]:
        try:
            read(value)
        except Rejection as rejection:
            raise rejection.within(where) from None
    return Transcript(system, tools, [message for _, message in located])
