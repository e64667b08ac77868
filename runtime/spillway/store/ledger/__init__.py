"""The conversations that Spillway holds: their append-only histories, their sends and their events."""

from spillway.store.ledger.conversations import Ledger
from spillway.store.ledger.rows import Address, Entry, Head, Lease, LeaseLost, Receipt

__all__ = ["Address", "Entry", "Head", "Lease", "LeaseLost", "Ledger", "Receipt"]
