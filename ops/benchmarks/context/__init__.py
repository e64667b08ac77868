"""What keeping a conversation inside its window costs, and what the agent still knows afterwards."""
