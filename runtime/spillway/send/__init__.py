"""The one driver behind every door: prepare a prompt, attempt it, recover."""
