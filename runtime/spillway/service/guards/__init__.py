"""What a request must pass before it reaches a door: access, then limits."""
