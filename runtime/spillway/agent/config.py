"""An agent, as `[agents.NAME]` describes it."""

from msgspec import Struct

from spillway.settings import Recovery


class AgentConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    recovery: Recovery = Recovery()
    """Laid over the top-level `[recovery]`."""
