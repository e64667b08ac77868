"""Keeps LLM agents alive through context overflow and truncated output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spillway.recovery.classify import classify as classify
    from spillway.recovery.failure import Classification as Classification
    from spillway.settings import Price as Price
    from spillway.settings import Recovery as Recovery

# Loaded on first use, so that the command line starts without them.
_HOMES = {
    "Classification": "spillway.recovery.failure",
    "Price": "spillway.settings",
    "Recovery": "spillway.settings",
    "classify": "spillway.recovery.classify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spillway' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
