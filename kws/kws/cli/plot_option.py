"""The `--plot FILE` option of the commands that measure, checked before the measuring starts."""

import importlib
from collections.abc import Callable
from pathlib import Path

import click

from kws.cli.options import Command

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def plot_option(subject: str) -> Callable[[Command], Command]:
    help_text = f"Draw {subject}: a .png, .svg or .pdf."
    return click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), callback=_checked, help=help_text)


def _checked(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    if path:
        if path.suffix.lower() not in PLOT_SUFFIXES:
            raise click.BadParameter(f"the name must end in {' or '.join(PLOT_SUFFIXES)}, and {path} does not.")
        importlib.import_module("matplotlib")
    return path
