"""Growth at ten times the usual size, capacity and memory."""
