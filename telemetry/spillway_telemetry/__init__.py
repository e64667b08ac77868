"""Typed records of what Spillway decided, and the sinks that turn them into spans, metrics and logs."""
