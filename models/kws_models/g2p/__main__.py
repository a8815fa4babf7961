"""The command that rewrites the bundled pronunciation data and measures it."""

import shutil
from pathlib import Path

import click

from kws_models.g2p.alignment import align
from kws_models.g2p.held_out import measure, split
from kws_models.g2p.lexicon import read_cmudict, write_lexicon
from kws_models.g2p.training import train
from kws_runtime.g2p.en.guessing import guess
from kws_runtime.g2p.en.letter_to_sound import MODEL_PATH
from kws_runtime.g2p.en.lexicon import LEXICON_PATH


@click.command()
@click.argument("cmudict", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--epochs", type=click.IntRange(1), default=10, show_default=True)
@click.option("--measure-only", is_flag=True, help="Measure the bundled data and change nothing.")
def main(cmudict: Path, epochs: int, measure_only: bool) -> None:
    """Rebuild the lexicon and the letter-to-sound model from CMUDICT, a folder with cmudict.dict and LICENSE."""
    dictionary, licence = cmudict / "cmudict.dict", cmudict / "LICENSE"
    if not (dictionary.is_file() and licence.is_file()):
        raise click.ClickException(f"{cmudict} lacks cmudict.dict or LICENSE. Clone github.com/cmusphinx/cmudict.")
    lexicon = read_cmudict(dictionary)
    entries, held_out = split(lexicon)
    if not measure_only:
        train(align(entries), epochs).save(MODEL_PATH)
        write_lexicon(lexicon, LEXICON_PATH)
        shutil.copyfile(licence, LEXICON_PATH.with_name("LICENSE.cmudict"))
    click.echo(f"Errors on {len(held_out)} held-out words:")
    for name, rate in measure(guess, held_out)._asdict().items():
        click.echo(f"  {name.replace('_', ' ')}: {rate:.1%}")


if __name__ == "__main__":
    main()
