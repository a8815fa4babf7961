"""`kws enroll`"""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kws.cli.options import channel_option, warn
from kws_runtime.errors import AudioError

if TYPE_CHECKING:
    from kws_runtime.keywords.enrol.takes import Take
    from kws_runtime.model.file import Model

FEWEST_RECORDINGS, MOST_RECORDINGS = 3, 10


@click.command()
@click.argument("name")
@click.argument("recordings", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[RECORDING]...")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.kws")
@click.option("-d", "--device", metavar="NAME|NUMBER", help="A microphone from `kws devices`, or part of its name.")
@channel_option
@click.option("--model", default="default", metavar="NAME|PATH", help="A model to fit it to, besides the bundled ones.")
def command(
    name: str, recordings: tuple[Path, ...], output: Path, device: str | None, channel: int | None, model: str
) -> None:
    """Make a keyword, in any language, from three recordings of it.

    Give files or a folder, or none to record from a microphone. No audio is stored.

    \b
    kws enroll "hola casa" -o casa.kws
    kws enroll "hola casa" one.wav two.wav three.wav -o casa.kws
    """
    from kws_runtime.keywords.enrol.enrol import BUNDLED_MODELS, enrol, unheard_takes
    from kws_runtime.keywords.loading import load_keywords
    from kws_runtime.model.file import load_model

    name = _checked_name(name)
    _check_output(output)
    loaded = load_model(model)
    if not loaded.is_open:
        raise click.BadParameter(f"{model} has its keywords built in. Use 'default' or 'tiny'.", param_hint="--model")
    if loaded.is_legacy:
        raise click.BadParameter(
            f"{model} is from an earlier kws. Enrol without --model: the file brings the model that it needs.",
            param_hint="--model",
        )
    takes = _read(recordings, channel) if recordings else _record(name, device, channel, loaded)
    takes = _usable(takes, loaded)
    enrolment = enrol(name, takes, [*map(load_model, BUNDLED_MODELS), loaded])
    enrolment.save(output)
    for advice in load_keywords(output, model).advice:
        warn(advice)
    for take in unheard_takes(output, takes, model):
        warn(f"{take.label} does not set the keyword off. Enrol a longer phrase, somewhere quiet, or raise -s in use.")
    for other in BUNDLED_MODELS:
        if other != model and (unheard := unheard_takes(output, takes, other)):
            warn(f"With --model {other}, {len(unheard)} of the {len(takes)} recordings do not set the keyword off.")
    arguments = [str(output), *(["--model", model] if model != "default" else [])]
    click.echo(f'Enrolled "{name}" from {len(takes)} recordings. To try it: kws listen {shlex.join(arguments)}')


def _checked_name(name: str) -> str:
    from kws_runtime.audio.files import SUFFIXES
    from kws_runtime.keywords.enrolment import LONGEST_NAME, is_name

    if Path(name).suffix.lower() in SUFFIXES:
        raise click.UsageError(f"Give the keyword's name before its recordings: kws enroll NAME {name} ...")
    if not is_name(name := " ".join(name.split())):
        raise click.UsageError(f"The keyword's name must be text of 1 to {LONGEST_NAME} characters.")
    return name


def _check_output(output: Path) -> None:
    """Before anyone is asked to speak."""
    from kws_runtime.keywords.loading import ENROLMENT_SUFFIX

    if output.suffix.lower() != ENROLMENT_SUFFIX:
        raise click.BadParameter(f"{output} must end in {ENROLMENT_SUFFIX}.", param_hint="-o")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise click.BadParameter(f"{folder} is not a folder that you can write to.", param_hint="-o")


def _read(recordings: tuple[Path, ...], channel: int | None) -> list["Take"]:
    from kws_runtime.audio.files import find_audio
    from kws_runtime.keywords.enrol.takes import read_take

    paths = find_audio(recordings)
    if not FEWEST_RECORDINGS <= len(paths) <= MOST_RECORDINGS:
        raise click.UsageError(
            f"Give from {FEWEST_RECORDINGS} to {MOST_RECORDINGS} recordings; these hold {len(paths)}. "
            "To use a microphone, name no files."
        )
    return [read_take(path, channel) for path in paths]


def _record(name: str, device: str | None, channel: int | None, model: "Model") -> list["Take"]:
    from kws.cli.prompting import Prompter
    from kws_runtime.audio.microphone import Microphone
    from kws_runtime.keywords.enrol.enrol import unlike_takes
    from kws_runtime.keywords.enrol.takes import SAMPLE_RATE

    with Microphone(device, channel, SAMPLE_RATE, on_notice=warn) as microphone:
        warn(f"Recording from {microphone.name}. Speak as you will in use, and pause after each time.")
        prompter = Prompter(microphone, name, warn)
        takes = [prompter.take(number, FEWEST_RECORDINGS) for number in range(1, FEWEST_RECORDINGS + 1)]
        for take in unlike_takes(takes, model):
            warn(f"{take.label} sounds unlike the others. Once more, please.")
            index = takes.index(take)
            takes[index] = prompter.take(index + 1, FEWEST_RECORDINGS)
    return takes


def _usable(takes: list["Take"], model: "Model") -> list["Take"]:
    from kws_runtime.keywords.enrol.enrol import unlike_takes

    unlike = unlike_takes(takes, model)
    if len(unlike) == len(takes):
        raise AudioError("The recordings sound unlike each other. Say the same phrase once in each, somewhere quiet.")
    for take in takes:
        if take in unlike:
            warn(f"{take.label} sounds unlike the others, so it is left out. For the best result, record it again.")
        elif take.is_clipped:
            warn(f"{take.label} is clipped. For the best result, record it again with less gain.")
    return [take for take in takes if take not in unlike]
