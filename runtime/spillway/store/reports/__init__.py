"""The records of past and running sends, behind the live page and `spillway explain`."""

from spillway.store.reports.queries import Reports
from spillway.store.reports.views import ConversationPage, ConversationSummary, SendReport, Tally
from spillway.store.reports.writer import ReportWriter

__all__ = ["ConversationPage", "ConversationSummary", "ReportWriter", "Reports", "SendReport", "Tally"]
