"""A strict stand-in for the Messages API. It shares no code with the runtime, which it judges."""

from .record import Seen
from .script import Fault, Say
from .server import Simulator

__all__ = ["Fault", "Say", "Seen", "Simulator"]
