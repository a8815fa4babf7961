"""The `kws` command: loads only the subcommand that was asked for, and turns errors into messages."""

import importlib
import io
import os
import pkgutil
import sys
from typing import Any

import click

from kws.cli import commands
from kws_runtime.errors import KwsError

# The extra that a command needs, and the ones that only some options need.
EXTRA_FOR_COMMAND = dict.fromkeys(["corpus", "pretrain", "profile", "train"], "train")
EXTRA_FOR_COMMAND |= {"export": "export", "serve": "server"}
EXTRA_FOR_MODULE = {"matplotlib": "plot", "pocketsphinx": "bootstrap", "transformers": "bootstrap"}


class Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if stream is None:  # it was closed
                setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
            elif isinstance(stream, io.TextIOWrapper):
                # Redirected output on Windows has a legacy encoding, which lacks most letters.
                stream.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"kws.cli.commands.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except KwsError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None
        except ModuleNotFoundError as error:
            module = (error.name or "").partition(".")[0]
            extra = EXTRA_FOR_MODULE.get(module) or EXTRA_FOR_COMMAND.get(ctx.invoked_subcommand or "")
            if extra is None:
                raise
            raise click.ClickException(
                f'This needs {error.name}. In the kws folder, run: pip install ".[{extra}]"'
            ) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kws")
def main() -> None:
    """Type a phrase and your device hears it, offline."""
