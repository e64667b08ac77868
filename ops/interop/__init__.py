"""Real clients, unmodified, through `spillway serve` against the simulator. See docs/clients.md."""
