"""One stream of records for several listeners."""

import logging

from spillway_telemetry.records import Listener, Record, SendInfo

_log = logging.getLogger("spillway.telemetry")


def fan_out(*listeners: Listener) -> Listener:
    """Calls each in order. Put `Spans` first: it sets the trace id that the others link to."""

    def tell_all(info: SendInfo, record: Record) -> None:
        for listener in listeners:
            try:
                listener(info, record)
            except Exception as error:
                # The exception's message could quote a prompt.
                name = getattr(listener, "__qualname__", type(listener).__name__)
                _log.error("Listener %s raised %s on %s", name, type(error).__name__, type(record).__name__)

    return tell_all
