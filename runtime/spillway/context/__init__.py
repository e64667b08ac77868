"""Turning a history into a prompt that fits, free of I/O."""
