"""Decisions about failures, free of I/O."""
