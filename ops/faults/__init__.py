"""A seeded run of sends under faults, judged by what clients and the provider saw."""
