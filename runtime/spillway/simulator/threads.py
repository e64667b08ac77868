"""Server-held history: a request names the reply that it continues, and sends only what is new."""

from dataclasses import dataclass

from cachetools import LRUCache

from .blocks import as_blocks, meaning, require
from .errors import Json, Rejection

FIXED_FIELDS = ("system", "tools")


@dataclass
class Thread:
    fixed: Json
    messages: list[Json]
    continued: bool = False


class Threads:
    def __init__(self) -> None:
        self._held: LRUCache[tuple[str, str], Thread] = LRUCache(1024)

    def expand(self, credential: str, body: Json) -> Json:
        """The request as if it had carried its whole history."""
        match body.get("thread"):
            case None | {"type": "create"}:
                return body
            case {"type": "continue", "previous_message_id": str(previous)}:
                thread = self._continuable(credential, previous)
            case _:
                raise Rejection("thread: Input should be 'create', or 'continue' with `previous_message_id`")
        for field in FIXED_FIELDS:
            if field in body and body[field] != thread.fixed.get(field):
                raise Rejection(
                    f"`{field}` differs from the value stored with the thread.",
                    code="thread_fingerprint_mismatch",
                )
        return body | thread.fixed | {"messages": thread.messages + require(body, "messages", list)}

    def _continuable(self, credential: str, message_id: str) -> Thread:
        thread = self._held.get((credential, message_id))
        if thread is None:
            raise Rejection(f"No thread was found for {message_id}.", status=404, code="thread_not_found")
        if thread.continued:
            raise Rejection(f"{message_id} has already been continued.", code="thread_already_continued")
        return thread

    def hold(self, credential: str, expanded: Json, message_id: str, content: list[Json]) -> None:
        if not expanded.get("thread"):
            return
        if previous := self._held.get((credential, expanded["thread"].get("previous_message_id"))):
            previous.continued = True
        # Markers belong to one request. Held ones would pile up beyond the limit.
        messages = [
            message | {"content": [meaning(block) for block in as_blocks(message["content"])]}
            for message in expanded["messages"]
        ]
        if content:
            messages.append({"role": "assistant", "content": content})
        fixed = {field: expanded[field] for field in FIXED_FIELDS if field in expanded}
        self._held[credential, message_id] = Thread(fixed, messages)
