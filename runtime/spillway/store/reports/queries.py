"""Reads reports."""

from functools import partial

import msgspec

from spillway.store.database import Database
from spillway.store.reports import codec
from spillway.store.reports.rollup import TALLY_COLUMNS
from spillway.store.reports.views import ConversationPage, ConversationSummary, SendReport, Tally
from spillway.store.reports.writer import HEARTBEAT_SECONDS, ReportWriter
from spillway.store.sql import Row, Sql, placeholders
from spillway_telemetry.records import Record, SendInfo, ServiceListener

SEARCH_DEPTH = 20_000
"""Part of a name is looked for among this many of the worst conversations. A whole one is always found."""
MOST_CONVERSATIONS = 1_000
MOST_RECORDS = 10_000
END_OF_TIME = 2**63 - 1

STATUS = f"""CASE WHEN status = 'running' AND updated_at < clock() - {3 * HEARTBEAT_SECONDS}
    THEN 'interrupted' ELSE status END"""
SHARED = f"{STATUS}, started_at, updated_at, {', '.join(TALLY_COLUMNS)}"
CONVERSATIONS = f"SELECT id, owner, door, agent, name, model, fill, sends, {SHARED} FROM report_conversations"
SENDS = f"SELECT id, info, conversation, {SHARED} FROM report_sends"


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.writers: list[ReportWriter] = []

    def writer(self, listener: ServiceListener | None = None) -> ReportWriter:
        """The store flushes and closes it when it closes."""
        self.writers.append(ReportWriter(self._database, listener))
        return self.writers[-1]

    async def conversations(
        self,
        *,
        agent: str | None = None,
        door: str | None = None,
        model: str | None = None,
        status: str | None = None,
        trouble: bool = False,
        text: str | None = None,
        limit: int = 100,
    ) -> list[ConversationSummary]:
        """Worst first. `text` is part of a name, agent, model or owner, or a conversation's or send's id."""
        stored_status = "running" if status == "interrupted" else status
        equal = {"agent": agent, "door": door, "model": model, "status": stored_status, STATUS: status}
        values = [codec.name(value) for value in equal.values() if value]
        conditions = [f"{column} = ?" for column, value in equal.items() if value]
        where = " AND ".join([*conditions, "trouble > 0" if trouble else "TRUE"])
        if text:
            where = f"{where} AND id IN ({_search(where)})"
            text = codec.name(text)
            pattern = "%" + text.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
            values = [*values, *values, pattern, text, text, text]
        query = f"{CONVERSATIONS} WHERE {where} ORDER BY badness DESC LIMIT ?"
        limit = max(0, min(limit, MOST_CONVERSATIONS))
        return await self._database.read(
            lambda sql: [_summary(row) for row in sql.all(query, *values, limit)]
        )

    async def conversation(
        self, id: str, *, before: int | None = None, limit: int = 2_000
    ) -> ConversationPage | None:
        """About `limit` of its newest records, from before the cursor."""
        before = END_OF_TIME if before is None else max(0, min(before, END_OF_TIME))
        limit = max(1, min(limit, MOST_RECORDS))
        return await self._database.read(partial(_page, key=codec.name(id), before=before, limit=limit))

    async def send(self, id: str) -> SendReport | None:
        return await self._database.read(partial(_send, key=codec.name(id)))


def _search(where: str) -> str:
    return f"""
        SELECT id FROM (
            SELECT id, name || ' ' || agent || ' ' || model || ' ' || owner AS names
            FROM report_conversations WHERE {where} ORDER BY badness DESC LIMIT {SEARCH_DEPTH}
        ) AS worst WHERE lower(names) LIKE lower(?) ESCAPE '!'
        UNION ALL SELECT id FROM report_conversations WHERE name = ? OR id = ?
        UNION ALL SELECT conversation FROM report_sends WHERE id = ?"""


def _page(sql: Sql, key: str, before: int, limit: int) -> ConversationPage | None:
    row = sql.one(f"{CONVERSATIONS} WHERE id = ?", key)
    if row is None:
        return None
    chunks = "report_chunks WHERE conversation = ? AND position < ?"
    sizes = sql.all(
        f"SELECT position, size FROM {chunks} ORDER BY position DESC LIMIT ?", key, before, limit + 1
    )
    start, earlier, total = before, None, 0
    for position, size in sizes:
        if total >= limit:
            earlier = start
            break
        start, total = position, total + size
    records: dict[str, list[Record]] = {}
    query = f"SELECT send, records FROM {chunks} AND position >= ? ORDER BY position"
    for send, encoded in sql.all(query, key, before, start):
        records.setdefault(send, []).extend(codec.decode_records(encoded))
    rows = sql.all(f"{SENDS} WHERE id IN ({placeholders(len(records))})", *records) if records else []
    sends = sorted((_report(each, records[each[0]]) for each in rows), key=lambda send: send.started_at)
    return ConversationPage(summary=_summary(row), sends=sends, earlier=earlier)


def _send(sql: Sql, key: str) -> SendReport | None:
    row = sql.one(f"{SENDS} WHERE id = ?", key)
    if row is None:
        return None
    chunks = sql.all("SELECT records FROM report_chunks WHERE send = ? ORDER BY position", key)
    return _report(row, [record for (encoded,) in chunks for record in codec.decode_records(encoded)])


def _summary(row: Row) -> ConversationSummary:
    key, owner, door, agent, name, model, fill, sends, status, started_at, updated_at, *tally = row
    return ConversationSummary(
        id=key,
        owner=owner,
        door=door,
        agent=agent,
        name=name,
        model=model,
        status=status,
        fill=fill,
        sends=sends,
        started_at=started_at,
        updated_at=updated_at,
        tally=Tally(*tally),
    )


def _report(row: Row, records: list[Record]) -> SendReport:
    _, info, conversation, status, started_at, updated_at, *tally = row
    return SendReport(
        info=msgspec.json.decode(info, type=SendInfo),
        conversation_id=conversation,
        status=status,
        started_at=started_at,
        updated_at=updated_at,
        tally=Tally(*tally),
        records=records,
    )
