"""`kws train`: a model fine-tuned for a few phrases, from their text alone or with recordings."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kws.cli.bank import bank_folder
from kws.cli.commands.corpus import command as corpus_command
from kws.cli.options import language_option, warn
from kws_runtime.errors import KeywordError, KwsError

if TYPE_CHECKING:
    from kws_models.train.finetune.pipeline import FineTuned
    from kws_runtime.g2p import Spoken
    from kws_runtime.keywords.set import Keyword

MOST_PHRASES = 50
MOST_FILES_NAMED = 5
PARITY_STEPS = 900


@click.command("train")
@click.argument("phrases", nargs=-1, metavar="PHRASE...")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.onnx")
@language_option
@click.option(
    "--recordings",
    "recordings_folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Real examples: of the one phrase, or in a folder for each phrase.",
)
@click.option(
    "--negatives",
    "negative_paths",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Audio that must not fire, such as saved false alarms. Repeatable.",
)
@click.option(
    "--corpus",
    "corpus_folder",
    type=click.Path(exists=True, path_type=Path),
    help="A prepared corpus, or speech to add to the bank first.  [default: the speech bank in your cache folder]",
)
@click.option(
    "--false-alarms",
    type=click.FloatRange(0.01, 300),
    default=0.3,
    show_default=True,
    help="For each phrase, in an hour of unbroken speech.",
)
@click.option("--steps", type=click.IntRange(1, 100_000), help="[default: 700 for one phrase, and more for more]")
@click.option("--checkpoint", default="default", metavar="NAME|PATH", help="The model to start from.")
@click.option("-y", "--yes", is_flag=True, help="If there is no bank, download the starter set without asking.")
def command(
    phrases: Sequence[str],
    output: Path,
    language: str,
    recordings_folder: Path | None,
    negative_paths: tuple[Path, ...],
    corpus_folder: Path | None,
    false_alarms: float,
    steps: int | None,
    checkpoint: str,
    yes: bool,
) -> None:
    """Train one model that hears these phrases better than typing them does. It needs no recordings.

    A PHRASE may be a /PRONUNCIATION/. With --recordings and no PHRASE, the folders' names are the phrases.
    """
    from kws.cli.recording_folders import audio_in, recordings_by_phrase

    if not false_alarms > 0:  # NaN is inside every range
        raise click.BadParameter("It must be a number.", param_hint="--false-alarms")
    phrases = list(dict.fromkeys(phrases))
    takes = recordings_by_phrase(recordings_folder, phrases) if recordings_folder else {name: [] for name in phrases}
    keywords, negative_files = _pronounced(list(takes), language), audio_in(negative_paths)
    _check_output(output)

    import torch

    from kws_export.from_torch.open_model import open_model
    from kws_export.passes.freezing import freeze
    from kws_export.passes.metadata import serialised
    from kws_models.checkpoint import load_network
    from kws_models.corpus.store import Corpus
    from kws_models.train.finetune.negatives import Negatives
    from kws_models.train.finetune.pipeline import fine_tune
    from kws_models.train.finetune.recordings import Recordings
    from kws_runtime.files import replacing
    from kws_runtime.keywords.set import KeywordSet
    from kws_runtime.model.file import bundled_models, load_model

    torch.set_flush_denormal(True)
    network = load_network(checkpoint)
    if network.config.bidirectional:
        raise KwsError(f"The checkpoint {checkpoint!r} is bidirectional, so it cannot listen live. Use 'default'.")
    corpus = Corpus(_prepared(corpus_folder, yes))
    recordings = Recordings([ways[0] for ways in keywords.values()], list(takes.values()))
    _warn_of(recordings.left_out, "Left out, since the phrase was not found in them")
    _warn_of(recordings.unclear, "Used, but check that they say the phrase, since they do not sound like it")

    result = fine_tune(network, keywords, corpus, recordings, Negatives(negative_files), false_alarms, steps)
    if result.why_typed and checkpoint in bundled_models():
        model = load_model(checkpoint)
    else:
        warn("exporting")
        model = open_model(result.model.network, PARITY_STEPS)
    with replacing(output) as scratch:
        scratch.write_bytes(serialised(freeze(KeywordSet(model, tuple(keywords), result.model.tables()))))
    _report(result, list(takes), false_alarms)
    _report_own_audio(output, takes, negative_files)
    click.echo(f"Wrote {output}. Try: kws listen {shlex.quote(str(output))}")


def _pronounced(phrases: list[str], language: str) -> dict["Keyword", list["Spoken"]]:
    from kws_runtime.g2p import pronounce
    from kws_runtime.keywords.loading import ENROLMENT_SUFFIX, MODEL_SUFFIXES, load_keywords

    if not 0 < len(phrases) <= MOST_PHRASES:
        raise KeywordError(f'Give from 1 to {MOST_PHRASES} phrases, such as "hey computer", not {len(phrases)}.')
    for phrase in phrases:
        if phrase.lower().endswith((*MODEL_SUFFIXES, ENROLMENT_SUFFIX)):
            raise KeywordError(f"{phrase} is a file's name. Give the phrase itself: training always starts afresh.")
    loaded = load_keywords(phrases, "default", language)
    keywords, advice = loaded.keywords, loaded.advice
    if advice:
        warn(advice[0] + (f" The same goes for {len(advice) - 1} more." if advice[1:] else ""))
    return {keyword: pronounce(keyword.name, language) for keyword in keywords}


def _check_output(output: Path) -> None:
    """Refuse now what would otherwise fail after minutes of training."""
    if output.suffix.lower() != ".onnx":
        raise KwsError(f"The model's name must end in .onnx, as in {output.stem}.onnx.")
    nearest = next(folder for folder in output.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise KwsError(f"{output} cannot be written, since {nearest} is not a folder that you may write in.")


def _prepared(source: Path | None, yes: bool) -> Path:
    """The folder of the corpus to train on, once it holds `source`, or else some speech."""
    if source and (source / "corpus.json").exists():
        return source
    if source or not (bank_folder() / "speech.jsonl").exists():
        click.get_current_context().invoke(corpus_command, sources=(str(source),) if source else (), yes=yes)
    return bank_folder()


def _report(result: "FineTuned", phrases: list[str], false_alarms: float) -> None:
    if result.misses is not None:
        width = max(map(len, ["Phrase", *phrases]))
        click.echo(f"Misses on hard splices of held-out voices, at {false_alarms:g} false alarms an hour or fewer:")
        click.echo(f"{'Phrase':<{width}}  Typed  Trained")
        for phrase, typed, trained in zip(phrases, *result.misses, strict=True):
            click.echo(f"{phrase:<{width}}  {typed:>5.0%}  {trained:>7.0%}")
    if result.why_typed:
        warn(f"{result.why_typed}, so the model holds the typed phrases. Add more speakers with `kws corpus`.")


def _report_own_audio(model: Path, takes: dict[str, list[Path]], negatives: list[Path]) -> None:
    """Play the user's files to the model as it was written."""
    from kws_runtime.audio.files import stream_audio
    from kws_runtime.detector import Detector

    detector = Detector(model)

    def heard(path: Path) -> set[str]:
        detections = [detection for block in stream_audio(path) for detection in detector.process(block)]
        return {detection.keyword for detection in detections + detector.flush()}

    if total := sum(map(len, takes.values())):
        missed = [path for phrase, paths in takes.items() for path in paths if phrase not in heard(path)]
        click.echo(f"It hears {total - len(missed)} of your {total} recordings.")
        _warn_of(missed, "Missed")
    if negatives:
        firing = [path for path in negatives if heard(path)]
        click.echo(f"It fires on {len(firing)} of your {len(negatives)} negatives.")
        _warn_of(firing, "These still fire, so check that they do not say a phrase")


def _warn_of(paths: list[Path], what: str) -> None:
    if paths:
        more = f" and {len(paths) - MOST_FILES_NAMED} more" if len(paths) > MOST_FILES_NAMED else ""
        warn(f"{what}: {', '.join(map(str, paths[:MOST_FILES_NAMED]))}{more}.")
