"""Conversations, checkpoints, notes and send records, on SQLite or PostgreSQL."""

from spillway.store.interface import StoredCheckpoint, StoreError
from spillway.store.reports import ReportWriter
from spillway.store.store import Store

__all__ = ["ReportWriter", "Store", "StoreError", "StoredCheckpoint"]
