"""`kws profile`"""

import json
import math
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from kws.cli.options import channel_option, detector_options, keyword_arguments, load_detector, warn
from kws.cli.plot_option import plot_option

EXAMPLE_KEYWORD = "hey computer"


@click.command()
@keyword_arguments
@detector_options
@click.option(
    "--seconds", type=click.FloatRange(0.1, 3600), default=10, show_default=True, help="About how long to measure."
)
@click.option(
    "--audio",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Play the first minute of this file in a loop.  [default: speech-like sounds]",
)
@click.option("--microphone", "is_live", is_flag=True, help="Also measure the live path, for as long again.")
@click.option("-d", "--device", metavar="NAME|NUMBER", help="The microphone to measure, from `kws devices`.")
@channel_option
@click.option("--cell", metavar="NAME", help="Measure an untrained model with this cell: see docs/training.md.")
@click.option("--hidden", type=int, metavar="N", help="The units in each of its layers.")
@click.option("--layers", type=int, metavar="N", help="Its recurrent layers.")
@click.option("--feed-forward", type=int, metavar="N", help="The width of its feed-forward blocks, or 0 for none.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
@plot_option("the results")
def command(
    seconds: float,
    audio: Path | None,
    is_live: bool,
    device: str | None,
    channel: int | None,
    as_json: bool,
    plot: Path | None,
    **options: Any,
) -> None:
    """Measure latency, CPU, memory and start-up time on this device.

    \b
    kws profile
    kws profile "hey computer" "lights off" --model tiny --microphone
    kws profile --cell lstm --hidden 128 --layers 2 --json
    """
    from kws.profiling.live import profile_microphone
    from kws.profiling.measure import profile
    from kws.profiling.summary import summarise
    from kws.profiling.timing import load_audio
    from kws_runtime.audio.microphone import Microphone

    if math.isnan(seconds):
        raise click.UsageError("--seconds must be a number.")
    with ExitStack() as stack:
        detector, settings = load_detector(**_detector_options(options, stack))
        samples, live = load_audio(audio), None
        if is_live or device or channel:  # first, so that a missing microphone is reported at once
            with Microphone(device, channel, detector.sample_rate, on_notice=warn) as microphone:
                live = profile_microphone(detector.clone(), microphone, seconds)
        report = profile(detector, settings, samples, seconds) | {"microphone": live}
    click.echo(json.dumps(report) if as_json else summarise(report))
    if plot:
        from kws.profiling.plot import save_plot

        save_plot(report, plot)


def _detector_options(options: dict[str, Any], stack: ExitStack) -> dict[str, Any]:
    """With a keyword if none was given, and an untrained model, which lasts as long as `stack`, if one is described."""
    shape = {name: options.pop(name) for name in ("cell", "hidden", "layers", "feed_forward")}
    if shape := {name: value for name, value in shape.items() if value is not None}:
        if options["model"] != "default" or any(keyword.lower().endswith(".onnx") for keyword in options["keywords"]):
            raise click.UsageError("Give either a model's file or name, or the shape of an untrained one.")
        from kws.profiling.untrained import save_untrained

        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "untrained.onnx")
        save_untrained(path, **shape)
        options["model"] = str(path)
    if not (options["keywords"] or options["keywords_file"]):
        options["keywords"] = [EXAMPLE_KEYWORD]
    return options
