"""Where the speech bank, the prepared corpus that training commands use by default, is kept."""

from pathlib import Path

import click

corpus_option = click.option(
    "--corpus",
    "corpus_folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="A corpus prepared by `kws corpus`.  [default: the speech bank in your cache folder]",
)


def bank_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("kws") / "bank"
