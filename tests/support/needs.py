"""Programs and outside data that some tests need. Without them a test skips, or in CI fails."""

import os
import shutil
from pathlib import Path

import pytest


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not on PATH")


def data(relative):
    root = os.environ.get("SPILLWAY_TEST_DATA") or missing("SPILLWAY_TEST_DATA is not set")
    path = Path(root, relative)
    return path if path.exists() else missing(f"{relative} is not in SPILLWAY_TEST_DATA")


def transcript_names():
    """For parametrising. With no data there is one name, whose test says what is missing."""
    folder = Path(os.environ.get("SPILLWAY_TEST_DATA", "unset"), "transcripts")
    return sorted(path.name for path in folder.glob("*.json.gz")) or ["any.json.gz"]
