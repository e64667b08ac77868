"""Keeps LLM agents alive through context overflow and truncated output."""
