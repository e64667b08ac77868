"""Talking to the provider."""
