"""The records of past and running sends, behind the live page and `spillway explain`."""

from spillway.store.reports.queries import Reports
from spillway.store.reports.views import ConversationSummary, SendReport, Tally
from spillway.store.reports.writer import ReportWriter

__all__ = ["ConversationSummary", "ReportWriter", "Reports", "SendReport", "Tally"]
