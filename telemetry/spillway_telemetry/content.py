"""Captured Messages API content, in the shape that the GenAI conventions give it."""

from typing import Any

import msgspec

from spillway_telemetry.records import Content

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_call",
    "refusal": "content_filter",
}


def content_attributes(content: Content, stop_reason: str | None) -> dict[str, str]:
    system, messages, reply = _decode(content.system), _decode(content.messages), _decode(content.reply)
    shaped: dict[str, object] = {}
    if system:
        shaped["gen_ai.system_instructions"] = _parts(system)
    if isinstance(messages, list):
        shaped["gen_ai.input.messages"] = [
            {"role": message.get("role"), "parts": _parts(message.get("content"))}
            for message in messages
            if isinstance(message, dict)
        ]
    if reply:
        parts = _parts(reply.get("content") if isinstance(reply, dict) else reply)
        finish_reason = _FINISH_REASONS.get(stop_reason, stop_reason) if stop_reason else "error"
        shaped["gen_ai.output.messages"] = [
            {"role": "assistant", "parts": parts, "finish_reason": finish_reason}
        ]
    return {name: msgspec.json.encode(value).decode() for name, value in shaped.items()}


def _decode(raw: bytes) -> Any:
    try:
        return msgspec.json.decode(raw)
    except (ValueError, RecursionError):
        return None


def _parts(content: Any) -> list[dict[str, Any]]:
    if isinstance(content, str):
        return [{"type": "text", "content": content}]
    return [_part(block) for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def _part(block: dict[str, Any]) -> dict[str, Any]:
    match block:
        case {"type": "text", "text": text}:
            return {"type": "text", "content": text}
        case {"type": "thinking", "thinking": text}:
            return {"type": "reasoning", "content": text}
        case {"type": "tool_use", "id": call, "name": name}:
            return {"type": "tool_call", "id": call, "name": name, "arguments": block.get("input")}
        case {"type": "tool_result", "tool_use_id": call}:
            result = block.get("content", "")
            response = result if isinstance(result, str) else _parts(result)
            return {"type": "tool_call_response", "id": call, "response": response}
    # Media and signatures would swell a span past what collectors accept, so only the type is told.
    return {"type": block.get("type")}
