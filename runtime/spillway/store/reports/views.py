"""What report queries return. Times are seconds since the epoch."""

from typing import Literal

from msgspec import Struct

from spillway_telemetry.records import Door, Ending, Record, SendInfo

ReportStatus = Ending | Literal["running", "interrupted"]
"""`interrupted`: its process stopped reporting. It runs again if a replica takes it over."""


class Tally(Struct):
    """The fields are columns of both report tables."""

    failures: int = 0
    exhausted: int = 0
    """Budgets that ran out."""
    ineffective: int = 0
    """Compactions that did not shorten."""
    compactions: int = 0
    withheld: int = 0
    steps: int = 0
    tokens: int = 0
    dollars: float = 0.0


class ConversationSummary(Struct, kw_only=True):
    id: str
    """Stands for the owner, door, agent and name together."""
    owner: str
    door: Door
    agent: str
    name: str
    model: str
    status: ReportStatus
    """The model and status are those of the latest send."""
    fill: float | None
    """The latest prompt as a share of its window, where that is known."""
    sends: int
    started_at: float
    updated_at: float
    tally: Tally


class SendReport(Struct, kw_only=True):
    info: SendInfo
    conversation_id: str
    status: ReportStatus
    started_at: float
    updated_at: float
    tally: Tally
    records: list[Record]
