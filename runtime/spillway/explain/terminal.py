"""An explanation, for a terminal. Every cell is a `Text`, so no name is read as markup."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from spillway.explain import words
from spillway.explain.send import Explanation
from spillway.store.reports import SendReport

Cell = str | int


def render(report: SendReport, send: Explanation) -> Iterator[RenderableType]:
    info = report.info
    yield Text.assemble((f"{words.STATUSES[report.status]}. ", "bold"), send.verdict, "\n")
    whose = {"Conversation": info.conversation, "Agent": info.agent, "Door": info.door, "Owner": info.owner}
    yield _table((), [(name, value) for name, value in (whose | send.facts).items() if value])
    yield from _section(
        "Timeline",
        ("At", "Step", "Event", "Detail"),
        [(line.at, line.step, line.title, line.detail) for line in send.timeline],
        "Nothing has happened yet.",
    )
    yield from _section(
        "Budgets",
        ("Budget", "Most in use", "Times", ""),
        [(b.budget, f"{b.most} of {b.limit}", b.times, "ran out" * b.exhausted) for b in send.budgets],
        "None was used.",
    )
    yield from _section(
        "Bill" if send.bill_complete else "Bill (incomplete: some usage was never reported)",
        ("", "Requests", "Input", "Cache read", "Cache write", "Output", "Cost"),
        [(each.purpose, each.requests, *structs.astuple(each.tokens), each.dollars) for each in send.bill],
        "No request has ended yet.",
    )
    yield from _section(
        "What fills the prompt (estimated)",
        ("Part", "Tokens", "Share"),
        [(part.name, part.tokens, f"{part.share:.0%}") for part in send.prompt],
        "Not measured.",
    )
    yield from _section(
        "What was removed",
        ("Checkpoint", "How", "Tool", "Messages", "Tokens"),
        [
            ("" if position else checkpoint.title, loss.how, loss.what, loss.messages, loss.tokens)
            for checkpoint in send.checkpoints
            for position, loss in enumerate(checkpoint.losses)
        ],
        send.on_checkpoints,
    )
    if send.checkpoints and send.on_checkpoints:
        yield Text(f"  {send.on_checkpoints}", "dim")


def _section(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[Cell]], if_empty: str
) -> Iterable[RenderableType]:
    return Text(f"\n{title}", "bold"), _table(headings, rows) if rows else Text(f"  {if_empty}", "dim")


def _table(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> RenderableType:
    columns = [
        Column(heading, justify="right" if isinstance(cell, int) else "left", overflow="fold")
        for heading, cell in zip(headings or [""] * len(rows[0]), rows[0], strict=True)
    ]
    table = Table(*columns, box=None, show_header=bool(headings), header_style="dim", pad_edge=False)
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else words.plain(cell)) for cell in row))
    return Padding(table, (0, 0, 0, 2), expand=False)
