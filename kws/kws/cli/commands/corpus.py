"""`kws corpus`: prepare speech for training."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kws.cli.bank import bank_folder
from kws.cli.options import warn

if TYPE_CHECKING:
    from kws_models.corpus.store import Corpus

MOST_PROBLEMS_SHOWN = 10


@click.command("corpus")
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The corpus to make or add to.  [default: the speech bank in your cache folder]",
)
@click.option(
    "--noise", multiple=True, type=click.Path(exists=True, path_type=Path), help="Noise or music to mix in. Repeatable."
)
@click.option(
    "--rooms", multiple=True, type=click.Path(exists=True, path_type=Path), help="Measured room responses. Repeatable."
)
@click.option("--language", metavar="CODE", help="That of these sources, if they do not say.  [default: en]")
@click.option("--aligner", default="aligner", metavar="CHECKPOINT", help="Your own aligner, or 'sphinx' to start one.")
@click.option("--realign", is_flag=True, help="Align everything again.")
@click.option("--transcribe", is_flag=True, help="Let Whisper label recordings that have no text.")
@click.option("--views", type=click.IntRange(1, 16), default=4, show_default=True, help="Rooms and voices a recording.")
@click.option("--jobs", type=click.IntRange(1, 256), default=os.cpu_count() or 1, help="[default: one a core]")
@click.option("-y", "--yes", is_flag=True, help="Download the starter set without asking.")
def command(
    sources: tuple[str, ...],
    output: Path | None,
    noise: tuple[Path, ...],
    rooms: tuple[Path, ...],
    language: str | None,
    aligner: str,
    realign: bool,
    transcribe: bool,
    views: int,
    jobs: int,
    yes: bool,
) -> None:
    """Prepare speech for `kws train` and `kws pretrain`.

    A SOURCE is a corpus's folder (LibriSpeech, Common Voice, Speech Commands and others), a manifest with the
    columns audio and text, or a download such as librispeech-train-clean-100 or speech-commands. With none, a new
    corpus gets a starter set. Run it again to resume or to add more.
    """
    from kws_models.corpus.build import build_corpus

    folder = output or bank_folder()
    if not sources and not (folder / "speech.jsonl").exists():
        sources = agree_to_starter(folder, yes)
    built = build_corpus(folder, sources, noise, aligner, realign, transcribe, views, jobs, rooms, language)
    for problem in built.problems[:MOST_PROBLEMS_SHOWN]:
        warn(problem)
    if built.problems:
        warn(f"Files left out because they could not be used: {len(built.problems)}.")
    if built.without_text:
        warn(f"Recordings left out for lack of text: {built.without_text}{'' if transcribe else '; see --transcribe'}.")
    if not built.corpus.speech.recordings:
        raise click.ClickException("No recording had both readable audio and text, so the corpus is empty.")
    if any(recording.held_out and not recording.speaker for recording in built.corpus.speech.recordings):
        warn("The speakers cannot be told apart, so validation may hear the same voices as training.")
    _summarise(built.corpus)


def agree_to_starter(folder: Path, yes: bool) -> tuple[str, ...]:
    """Say what the starter set is and how large, and return its sources if the user agrees."""
    from kws_models.corpus.downloads import DOWNLOADS, STARTER

    gigabytes = sum(DOWNLOADS[name].gigabytes for name in STARTER)
    warn(
        f"There is no speech in {folder} yet. The starter set is 16 hours of LibriSpeech (CC BY 4.0) from "
        f"openslr.org: {gigabytes:.1f} GB to download, and about 2 GB on disk."
    )
    if not yes:
        click.confirm("Download it?", abort=True, err=True)
    return STARTER


def _summarise(corpus: "Corpus") -> None:
    from kws_models.corpus.store import FRAMES_A_SECOND

    frames: Counter[tuple[str, bool]] = Counter()
    for recording in corpus.speech.recordings:
        frames[recording.source, recording.held_out] += recording.frames
    click.echo(f"{'Source':<32}{'Training min':>14}{'Held-out min':>14}")
    for source in dict.fromkeys(source for source, _ in frames):
        training, held_out = (frames[source, side] / FRAMES_A_SECOND / 60 for side in (False, True))
        click.echo(f"{source:<32}{training:>14.1f}{held_out:>14.1f}")
    click.echo(f"{corpus.speech.hours:.2f} h of speech and {corpus.noise.hours:.2f} h of noise in {corpus.folder}")
