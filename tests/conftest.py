import os

from hypothesis import HealthCheck, settings

for name in list(os.environ):
    if name.startswith(("ANTHROPIC_", "OTEL_", "SPILLWAY_")) and not name.startswith("SPILLWAY_TEST_"):
        del os.environ[name]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
