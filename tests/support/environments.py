"""Other projects' programs, in environments of their own, since their pins clash with ours. Needs a package index."""

import os
import subprocess
import sys
import venv


def install(folder, *requirements):
    """Make an environment in `folder`, and return its Python."""
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, *requirements], check=True, env=isolated())
    return python


def isolated():
    """The environment's variables, without any that would put the checkout on Python's path."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
