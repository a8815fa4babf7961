"""`kws export`: turn keywords into one deployable model."""

import textwrap
from pathlib import Path

import click
from click.core import ParameterSource

from kws.cli.options import build_detector, detector_options, keyword_arguments

HEADING_WIDTH, LINE_WIDTH = 12, 100
TARGETS = ["onnx", "portable", "c", "esphome", "web"]


@click.command("export")
@keyword_arguments
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    help="A .onnx or .ort file, or a folder for the other targets.",
)
@click.option("--target", type=click.Choice(TARGETS), default="onnx", show_default=True)
@click.option("--int8/--float", default=None, help="The arithmetic.  [default: float for files, int8 for folders]")
@click.option("--features", is_flag=True, help="portable: take log-mel features in place of samples.")
@click.option("--prefix", default="", metavar="NAME", help="c: start every name with NAME_, to link several exports.")
@click.option(
    "--frame-ms",
    type=int,
    metavar="N",
    help="The audio that one call takes: a multiple of 40 up to 360. It changes no score.  [default: 40]",
)
@click.option("--web-runtime", hidden=True, expose_value=False, deprecated="The web target needs no runtime now.")
@detector_options
def command(
    keywords: tuple[str, ...],
    output: Path,
    target: str,
    int8: bool | None,
    features: bool,
    prefix: str,
    frame_ms: int | None,
    keywords_file: Path | None,
    sensitivity: tuple[str, ...],
    model: str,
    language: str,
) -> None:
    """Export keywords as one model that needs no kws to run.

    \b
    onnx      one file for onnxruntime
    portable  standard operators only, for other runtimes and NPU compilers
    c         C99 with no heap, for microcontrollers (use --model tiny)
    esphome   an ESPHome component and an example, with the tiny model unless you name another
    web       a page that listens, and a package for browsers and Node
    """
    if prefix and target != "c":
        raise click.UsageError("--prefix goes with --target c.")
    if features and target != "portable":
        raise click.UsageError("--features goes with --target portable.")
    if target == "esphome" and click.get_current_context().get_parameter_source("model") is ParameterSource.DEFAULT:
        model = "tiny"
    from kws_export.exporting import export

    detector = build_detector(keywords, keywords_file, sensitivity, model, language)
    for heading, text in export(detector, output, target, int8, features, frame_ms, prefix).items():
        lines = textwrap.wrap(text, LINE_WIDTH - HEADING_WIDTH, break_long_words=False, break_on_hyphens=False)
        click.echo(heading.ljust(HEADING_WIDTH) + ("\n" + " " * HEADING_WIDTH).join(lines))
