"""`python -m ops.benchmarks.context`: Spillway beside the baselines and Strands, on recorded transcripts."""

import asyncio
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table

from ops.benchmarks.context.baselines import Clearing, Sliding, Summarising, Unreduced
from ops.benchmarks.context.peer import install_strands, run_strands
from ops.benchmarks.context.runs import Score, run_baseline, run_spillway
from spillway.settings import Recovery
from spillway.simulator.transcript import load_transcript

BASELINES = {"sliding": Sliding, "clearing": Clearing, "summarising": Summarising}
# By position in the sorted list, which spreads each source over both halves.
HALVES = {"tuning": slice(0, None, 2), "held out": slice(1, None, 2), "all": slice(None)}
LONGEST, LARGE_WINDOW, BUDGET = "pi-refactor.json.gz", 1_000_000, 100_000

Verdict = tuple[bool, str]


async def measure(paths: list[Path], window: int, *, strands: bool) -> dict[str, list[Score]]:
    transcripts = [load_transcript(path) for path in paths]
    scores = {"spillway": [await run_spillway(each, window, Recovery()) for each in transcripts]}
    for name, policy in BASELINES.items():
        scores[name] = [await run_baseline(each, window, policy) for each in transcripts]
    return scores | ({"strands": await run_strands(paths, window)} if strands else {})


def table(window: int, scores: dict[str, list[Score]]) -> Table:
    headings = ("Names lost", "Of", "Input cost", "Summary calls", "Finished unaided")
    columns = (Column(heading, justify="right") for heading in headings)
    shown = Table("Transcripts", "Policy", *columns, title=f"Window of {window:,}", box=box.SIMPLE_HEAD)
    for half, part in HALVES.items():
        for policy, each in scores.items():
            total = sum(each[part], Score())
            figures = [
                f"{n:,.0f}" if policy != "strands" else "" for n in (total.lost, total.needed, total.cost)
            ]
            shown.add_row(half, policy, *figures, str(total.summaries), f"{total.finished}/{len(each[part])}")
        shown.add_section()
    return shown


def verdicts(scores: dict[str, list[Score]]) -> Iterator[Verdict]:
    totals = {policy: sum(each, Score()) for policy, each in scores.items()}
    ours, free = totals["spillway"], (totals["sliding"], totals["clearing"])
    lost, cost = min(score.lost for score in free), min(score.cost for score in free)
    yield ours.lost * 4 <= lost, f"names lost: {ours.lost}, at most a quarter of {lost}"
    yield ours.cost <= cost, f"input cost: {ours.cost:,.0f}, at most {cost:,.0f}"
    calls = totals["summarising"].summaries
    yield ours.summaries * 2 <= calls, f"summary calls: {ours.summaries}, at most half of {calls}"
    if peer := totals.get("strands"):
        yield (
            ours.summaries < peer.summaries,
            f"summary calls: {ours.summaries}, below Strands' {peer.summaries}",
        )
    count = len(scores["spillway"])
    yield ours.finished == count, f"finished: {ours.finished} of {count}"


async def budget_verdict(path: Path) -> Verdict:
    transcript = load_transcript(path)
    ours = await run_spillway(transcript, LARGE_WINDOW, Recovery(context_budget=BUDGET))
    whole = await run_baseline(transcript, LARGE_WINDOW, Unreduced)
    return bool(ours.finished) and ours.cost * 2 <= whole.cost, (
        f"{path.name} with a budget of {BUDGET:,}: cost {ours.cost:,.0f}, at most half of {whole.cost:,.0f} "
        f"({ours.lost} of {ours.needed} names lost)"
    )


@click.command()
@click.option("--data", envvar="SPILLWAY_TEST_DATA", required=True, show_envvar=True, type=Path)
@click.option("--window", "windows", type=click.IntRange(8000), multiple=True, default=(32_000, 64_000))
@click.option("--strands/--no-strands", default=True, help="Install and run Strands.")
def main(data: Path, windows: tuple[int, ...], strands: bool) -> None:
    """Measure names lost, input cost and summary calls. Exits with 1 if a target is missed."""
    paths = sorted((data / "transcripts").glob("*.json.gz"))
    if data / "transcripts" / LONGEST not in paths:
        raise click.ClickException(f"{data} has no transcripts/{LONGEST}")
    if strands:
        install_strands()
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OTEL_"))]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"
    logging.disable(logging.WARNING)
    results: list[Verdict] = []
    for window in windows:
        scores = asyncio.run(measure(paths, window, strands=strands))
        Console(width=110).print(table(window, scores))
        results += [(held, f"{window:,}: {text}") for held, text in verdicts(scores)]
    results.append(asyncio.run(budget_verdict(data / "transcripts" / LONGEST)))
    for held, text in results:
        click.echo(f"{'pass' if held else 'MISS'}  {text}")
    raise SystemExit(not all(held for held, _ in results))


if __name__ == "__main__":
    main()
