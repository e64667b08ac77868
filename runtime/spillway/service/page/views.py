"""What each view reads from the store and hands to its template."""

import asyncio
import heapq
import time
from typing import Any, get_args

from msgspec import Struct, structs

from spillway.explain.send import explain
from spillway.service.page import chart
from spillway.service.page.place import Place
from spillway.store.reports import Reports
from spillway.store.reports.course import Course, Leg
from spillway.store.reports.queries import MOST_CONVERSATIONS
from spillway_telemetry.records import Door

MOST_SENDS = 30


class View(Struct):
    template: str
    values: dict[str, Any]
    status: int = 200


async def show(reports: Reports, place: Place) -> View:
    return await (_conversation if place.conversation or place.send else _conversations)(reports, place)


def problem(status: int, title: str, advice: str) -> View:
    return View("problem.html", {"title": title, "advice": advice}, status)


async def _conversations(reports: Reports, place: Place) -> View:
    text = place.q.strip()
    found = await reports.conversations(
        agent=place.agent,
        door=place.door,
        model=place.model,
        trouble=place.trouble,
        text=text,
        limit=place.limit + 1,
    )
    agents, models = await reports.names()
    more = len(found) > place.limit
    values = {
        "place": place,
        "now": time.time(),
        "conversations": found[: place.limit],
        "more": place.link(limit=min(place.limit * 4, MOST_CONVERSATIONS)) if more else None,
        # A search for a send's id leads to that send.
        "send": text if text and await reports.sends([text]) else "",
        "choices": {"agent": agents, "door": get_args(Door), "model": models},
    }
    return View("conversations.html", values)


async def _conversation(reports: Reports, place: Place) -> View:
    report = await reports.send(place.send) if place.send else None
    summary = await reports.conversation(report.conversation_id if report else place.conversation)
    if summary is None or (place.send and report is None):
        advice = "It may have expired or been purged, or belong to a service with another store."
        return problem(404, f"There is no such {'send' if place.send else 'conversation'}", advice)
    course = await reports.course(summary.id)
    span = chart.Span.within(place.first, place.last, len(course.points))
    legs = _listed(course, span, place)
    if report is None and legs:
        report = await reports.send(legs[0].send)
    selected = report.info.id if report else ""
    place = structs.replace(place, conversation="" if report else summary.id, send=selected)
    if (leg := course.legs.get(selected)) and all(each is not leg for each in legs):
        legs.append(leg)
    values = {
        "place": place,
        "now": time.time(),
        "summary": summary,
        "span": span,
        "chart": await asyncio.to_thread(chart.draw, course, span, selected),
        "moves": _moves(course, span, place),
        "legs": [(each, chart.marks_of(each.points)) for each in legs],
        "mark_names": chart.MARK_NAMES,
        "number": leg.number if leg else None,
        "send": await asyncio.to_thread(explain, report, course) if report else None,
        "reports": await reports.sends([each.send for each in legs]),
    }
    return View("conversation.html", values)


def _listed(course: Course, span: chart.Span, place: Place) -> list[Leg]:
    if span.size == span.total:
        legs = list(course.legs.values())
    else:
        legs = [course.legs[send] for send in {p.send for p in course.points[span.first - 1 : span.last]}]
    by_weight = place.order == "worst"
    return heapq.nlargest(MOST_SENDS, legs, key=lambda leg: (leg.weight if by_weight else 0, leg.number))


def _moves(course: Course, span: chart.Span, place: Place) -> dict[str, str | None]:
    """Links that move the chart. One that ends at the newest step follows the conversation as it grows."""
    focus = next((n for n, point in enumerate(course.points, 1) if point.send == place.send), 0)
    links: dict[str, str | None] = {}
    for name, to in span.moves(focus).items():
        first, last = to.first if to.first > 1 else None, to.last if to.last < to.total else None
        links[name] = place.link(first=first, last=last) if to != span else None
    return links
