"""Programs that only some tests need. They are optional on a desk, and required in CI."""

import os
import shutil

import pytest


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"This test needs {what}.")


def require_programs(*names):
    for name in names:
        require(shutil.which(name), f"`{name}` on PATH")
