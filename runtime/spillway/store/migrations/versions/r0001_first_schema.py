"""The first schema. Times are seconds since the epoch, unless a comment says otherwise."""

import secrets
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, LargeBinary, PrimaryKeyConstraint, Text, text

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_secret()
    _create_checkpoints()
    _create_notes()
    _create_reports()
    _create_ledger()


def _columns(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _part_of(table: str, name: str) -> Column[Any]:
    return Column(name, Text, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)


def _index(table: str, *columns: str) -> None:
    op.create_index(f"{table}_by_{columns[0]}", table, list(columns))


def _create_secret() -> None:
    table = op.create_table("spillway_secret", *_columns(LargeBinary, "secret"))
    op.bulk_insert(table, [{"secret": secrets.token_bytes(32)}])


def _create_checkpoints() -> None:
    op.create_table(
        "checkpoints",
        *_columns(LargeBinary, "root", "key"),
        *_columns(BigInteger, "covers", "generation"),
        *_columns(Text, "owner"),
        *_columns(Double, "used_at"),
        # Last, so that SQLite reads the other columns without paging through it.
        *_columns(LargeBinary, "body"),
        PrimaryKeyConstraint("key", "generation"),
    )
    _index("checkpoints", "root", "covers")
    _index("checkpoints", "used_at")
    _index("checkpoints", "owner")


def _create_notes() -> None:
    op.create_table(
        "notes",
        *_columns(LargeBinary, "key"),
        *_columns(Double, "expires_at"),
        *_columns(Text, "owner", "text"),
        PrimaryKeyConstraint("key"),
    )
    _index("notes", "expires_at")
    op.create_table(
        "claims",
        *_columns(LargeBinary, "key"),
        *_columns(Double, "expires_at"),
        *_columns(Text, "holder"),
        PrimaryKeyConstraint("key"),
    )


def _report_columns() -> list[Column[Any]]:
    return [
        *_columns(Text, "id", "owner", "status"),
        *_columns(Double, "status_at", "started_at", "updated_at", "dollars"),
        *_columns(BigInteger, "failures", "exhausted", "ineffective", "compactions", "withheld"),
        *_columns(BigInteger, "steps", "tokens"),
    ]


def _create_reports() -> None:
    op.create_table(
        "report_conversations",
        *_report_columns(),
        *_columns(Text, "name", "door", "agent", "model"),
        *_columns(BigInteger, "sends"),
        *_columns(Double, "trouble", "badness"),
        Column("fill", Double),
        PrimaryKeyConstraint("id"),
    )
    # The filters ride along, so that a rare value costs a scan of this index and not of the table.
    _index("report_conversations", "badness", "door", "model", "status", "trouble")
    _index("report_conversations", "agent", "badness")
    for column in ("name", "owner", "updated_at"):
        _index("report_conversations", column)

    op.create_table(
        "report_sends",
        *_report_columns(),
        *_columns(Text, "conversation"),
        *_columns(LargeBinary, "info"),
        PrimaryKeyConstraint("id"),
    )
    for column in ("owner", "updated_at"):
        _index("report_sends", column)

    op.create_table(
        "report_chunks",
        _part_of("report_sends", "send"),
        *_columns(Text, "conversation"),
        # The position is in microseconds since the epoch.
        *_columns(BigInteger, "position", "size"),
        *_columns(LargeBinary, "records"),
        PrimaryKeyConstraint("send", "position"),
    )
    _index("report_chunks", "conversation", "position")

    op.create_table(
        "report_writers",
        *_columns(Text, "id"),
        *_columns(BigInteger, "batch"),
        *_columns(Double, "updated_at"),
        PrimaryKeyConstraint("id"),
    )


def _create_ledger() -> None:
    op.create_table(
        "conversations",
        *_columns(Text, "id", "owner", "door", "agent", "send", "status"),
        *_columns(BigInteger, "length", "fence", "version", "cancelled", "watched"),
        *_columns(Double, "created_at", "updated_at", "lease_until"),
        Column("creation_key", LargeBinary),
        *_columns(LargeBinary, "creation_digest", "learnt", "progress"),
        PrimaryKeyConstraint("id"),
    )
    _index("conversations", "owner", "door", "id")
    op.create_index("conversations_by_key", "conversations", ["owner", "creation_key"], unique=True)
    running = text("status = 'running'")
    op.create_index(
        "conversations_running", "conversations", ["door"], sqlite_where=running, postgresql_where=running
    )
    # Apart from the row that every step rewrites.
    op.create_table(
        "conversation_bodies",
        _part_of("conversations", "conversation"),
        *_columns(LargeBinary, "spec"),
        Column("checkpoint", LargeBinary),
        PrimaryKeyConstraint("conversation"),
    )
    op.create_table(
        "messages",
        _part_of("conversations", "conversation"),
        *_columns(BigInteger, "position"),
        *_columns(LargeBinary, "body"),
        PrimaryKeyConstraint("conversation", "position"),
    )
    op.create_table(
        "receipts",
        _part_of("conversations", "conversation"),
        *_columns(LargeBinary, "key", "digest"),
        *_columns(Text, "send"),
        *_columns(BigInteger, "fence"),
        PrimaryKeyConstraint("conversation", "key"),
    )
    op.create_table(
        "sends",
        *_columns(Text, "id"),
        _part_of("conversations", "conversation"),
        Column("result", LargeBinary),
        PrimaryKeyConstraint("id"),
    )
    _index("sends", "conversation")
    op.create_table(
        "events",
        _part_of("sends", "send"),
        *_columns(BigInteger, "first_id", "last_id"),
        *_columns(Double, "written_at"),
        *_columns(LargeBinary, "body"),
        PrimaryKeyConstraint("send", "first_id"),
    )
    _index("events", "written_at")
