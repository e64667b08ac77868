"""Tools that the loop runs."""
