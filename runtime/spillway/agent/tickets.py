"""Waiting for a send, following it and cancelling it, whichever process holds it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from msgspec import json

from spillway.agent.errors import Closing, Conflict, NotFound
from spillway.agent.events import Ended, Result
from spillway.agent.feed import frame, frames_of
from spillway.agent.run import Run, result_of
from spillway.agent.runner import OPEN, Runner, Ticket
from spillway.agent.state import Progress
from spillway.store import StoreError
from spillway.store.ledger import Address, Head

POLL_SECONDS = 0.1
STOP_SECONDS = 5


async def current(runner: Runner, ticket: Ticket) -> Result:
    """The send as it was last stored."""
    head = await runner.head(ticket.address)
    if not _is_running(head, ticket):
        return await _stored_result(runner, ticket)
    progress = json.decode(head.progress, type=Progress)
    at = progress.reply
    bodies = [] if at is None else await runner.ledger.messages(head.id, at, at + 1)
    return result_of(ticket.send, "running", progress, json.decode(bodies[0])["content"] if bodies else [])


async def result(runner: Runner, ticket: Ticket) -> Result:
    """Waits until the send ends or pauses, through takeovers and while the store is away."""
    run = ticket.run
    while True:
        if ended := await _outcome(run):
            return ended
        with suppress(StoreError):
            head = await runner.head(ticket.address)
            if not _is_running(head, ticket):
                return await _stored_result(runner, ticket)
            await _rescue(runner, head)
        run = await _local_or_pause(runner, ticket)


async def cancel(runner: Runner, ticket: Ticket) -> Result:
    """Returns once the send has ended, which it may have done by itself."""
    run = ticket.run
    while True:
        if run:
            run.stop("cancelled")
        head = await runner.head(ticket.address)
        if head.send != ticket.send or head.status not in OPEN:
            await _outcome(run)
            return await _stored_result(runner, ticket)
        # Stored, the cancel holds even if this process dies now.
        await runner.ledger.sends.ask_to_cancel(head)
        if head.status == "awaiting_tools":
            await runner.end_wait(head)
        await _rescue(runner, head)
        await _outcome(run)
        run = await _local_or_pause(runner, ticket, pause=run is None)


async def delete(runner: Runner, address: Address, label: str) -> None:
    """A holder that does not stop in time finds its conversation gone, and stops then."""
    head = await runner.head(address)
    if head.status in OPEN:
        with suppress(TimeoutError, Conflict):
            async with asyncio.timeout(STOP_SECONDS):
                await cancel(runner, await runner.ticket(address, head.send))
    await runner.ledger.delete(head, head.agent or label)
    runner.histories.forget(address.id)


async def follow(runner: Runner, ticket: Ticket) -> AsyncGenerator[list[bytes]]:
    """Batches of framed events, until the send has ended or paused and all of them have been given."""
    after, run, watched = ticket.after, ticket.run, 0
    while True:
        while run and after >= run.feed.start - 1:
            if frames := run.feed.after(after):
                after += len(frames)
                yield frames
            elif not run.feed.closed:
                await run.feed.changed()
            elif run.result:
                return
            else:
                run = None
        oldest_in_memory = run.feed.start if run else 0
        try:
            # The head comes first: if it says that the send is over, the events read after it are all.
            head = await runner.head(ticket.address)
            chunks = await runner.ledger.sends.events(ticket.send, after)
            if not chunks and not run:
                if not _is_running(head, ticket):
                    break
                await _rescue(runner, head)
                if watched != head.fence:
                    await runner.ledger.sends.watch(head)
                    watched = head.fence
        except StoreError:
            run = await _local_or_pause(runner, ticket)
            await asyncio.sleep(POLL_SECONDS)
            continue
        for first, chunk in chunks:
            frames = frames_of(chunk)
            yield frames[max(after + 1 - first, 0) :]
            after = first + len(frames) - 1
        if run and not chunks:
            after = oldest_in_memory - 1
        elif not run:
            run = await _local_or_pause(runner, ticket, pause=not chunks)
    if after == ticket.after and not await runner.ledger.sends.events(ticket.send, 0):
        # The events have expired. The result never does.
        yield [frame(after + 1, Ended(await _stored_result(runner, ticket)))]


def _is_running(head: Head, ticket: Ticket) -> bool:
    return (head.send, head.status) == (ticket.send, "running")


async def _outcome(run: Run | None) -> Result | None:
    if run and not run.task.done():
        await asyncio.wait([run.task])
    return run.result if run else None


async def _stored_result(runner: Runner, ticket: Ticket) -> Result:
    if stored := await runner.ledger.sends.result(ticket.address.id, ticket.send):
        return json.decode(stored, type=Result)
    raise NotFound("The conversation has been deleted.")


async def _rescue(runner: Runner, head: Head) -> None:
    """The service looks for abandoned sends by itself. In the library, it is whoever waits for one."""
    if head.abandoned and head.door == "library":
        await runner.take_over(head, quiet=False)


async def _local_or_pause(runner: Runner, ticket: Ticket, *, pause: bool = True) -> Run | None:
    if (run := runner.holder.runs.get(ticket.send)) and not run.task.done():
        return run
    if pause:
        if runner.closing:
            raise Closing(f"This process is stopping. The send {ticket.send} carries on elsewhere.")
        await asyncio.sleep(POLL_SECONDS)
    return None
