"""The options that every command with a detector shares, and the detector that they describe."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kws.cli.keyword_list import check_ending, parse_sensitivity, read_keyword_list
from kws_runtime.errors import KeywordError

if TYPE_CHECKING:
    from kws_runtime.detector import Detector

Command = TypeVar("Command", bound=Callable[..., Any])

DEFAULT_SENSITIVITY = 0.5

# A command takes its `keywords` in one of these two ways.
keyword_arguments = click.argument("keywords", nargs=-1, metavar="KEYWORD...")
keyword_options = click.option(
    "-k",
    "--keyword",
    "keywords",
    multiple=True,
    metavar="KEYWORD",
    help="A phrase, a /PRONUNCIATION/ or a keyword file. Repeat for more.",
)

channel_option = click.option(
    "--channel",
    type=click.IntRange(min=1),
    metavar="NUMBER",
    help="Use only this channel, counted from 1.  [default: mix the live ones]",
)

language_option = click.option(
    "--language",
    default="en",
    show_default=True,
    metavar="CODE",
    help='The language of typed phrases, such as es or pt-BR. A prefix, as in "es:hola casa", overrides it.',
)


def detector_options(command: Command) -> Command:
    """Add `keywords_file`, `language`, `sensitivity` and `model`, which go with `keywords` to `build_detector`."""
    command = click.option(
        "--model", default="default", metavar="NAME|PATH", help="'default', 'tiny' or the path of a model."
    )(command)
    command = click.option(
        "-s",
        "--sensitivity",
        multiple=True,
        metavar="[KEYWORD=]VALUE",
        help=f"From 0 to 1: higher misses less and fires falsely more. Repeatable.  [default: {DEFAULT_SENSITIVITY}]",
    )(command)
    command = language_option(command)
    return click.option(
        "--keywords-file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="A text or CSV list with a keyword, and optionally its sensitivity, on each line.",
    )(command)


def build_detector(
    keywords: Sequence[str],
    keywords_file: Path | None = None,
    sensitivity: Sequence[str] = (),
    model: str = "default",
    language: str = "en",
) -> "Detector":
    """The detector that the options describe. Its advice is printed on stderr."""
    return load_detector(keywords, keywords_file, sensitivity, model, language)[0]


def load_detector(
    keywords: Sequence[str],
    keywords_file: Path | None,
    sensitivity: Sequence[str],
    model: str,
    language: str = "en",
    each: bool = False,
) -> tuple["Detector", dict[str, Any]]:
    """As `build_detector`, with the arguments from which another process can build the same Detector."""
    from kws_runtime.detector import Detector

    listed = read_keyword_list(keywords_file) if keywords_file else {}
    wanted = list(dict.fromkeys([*keywords, *listed]))
    if not wanted:
        context = click.get_current_context(silent=True)
        flag = "-k " if context and any("-k" in option.opts for option in context.command.params) else ""
        raise click.UsageError(f'Give at least one keyword, such as {flag}"hey computer".')
    for keyword in keywords:
        check_ending(keyword, "Give the sensitivity with -s")
    overall, named = _parse_sensitivities(sensitivity)
    settings: dict[str, Any] = {
        "keywords": wanted,
        "sensitivity": overall,
        "model": model,
        "language": language,
        "each": each,
    }
    detector = Detector(**settings)
    own = [(keyword, value) for keyword, value in listed.items() if value is not None] + named
    if own:
        # Only a loaded detector knows the names inside keyword files.
        chosen = dict.fromkeys(detector.keywords, overall)
        for keyword, value in own:
            is_file = keyword in wanted and keyword not in chosen
            names = Detector(keyword, model=model).keywords if is_file else [_match(keyword, detector.keywords)]
            chosen |= dict.fromkeys(names, value)
        settings["sensitivity"] = chosen
        detector = Detector(**settings)
    for advice in detector.advice:
        warn(advice)
    if detector.advice and len(keywords) > 1 and all(keyword.isalpha() for keyword in keywords):
        warn(f'These are {len(keywords)} keywords. If they are one phrase, put it in quotes: "{" ".join(keywords)}"')
    return detector, settings


def warn(message: str) -> None:
    click.echo(message, err=True)


def _parse_sensitivities(texts: Sequence[str]) -> tuple[float, list[tuple[str, float]]]:
    """The overall sensitivity, and those given for one keyword."""
    overall, named = DEFAULT_SENSITIVITY, []
    for text in texts:
        keyword, _, value = text.rpartition("=")
        if keyword:
            named.append((keyword, parse_sensitivity(value)))
        else:
            overall = parse_sensitivity(value)
    return overall, named


def _match(keyword: str, names: Sequence[str]) -> str:
    """The name that `keyword` means, which may leave out its language's prefix if no other name is then the same."""
    from kws_runtime.g2p import without_prefix

    words = keyword.casefold().split()
    whole = [name for name in names if name.casefold().split() == words]
    bare = [name for name in names if without_prefix(name).casefold().split() == words]
    if whole or len(bare) == 1:
        return keyword if keyword in names else (whole or bare)[0]
    raise KeywordError(f"A sensitivity is set for {keyword!r}, which is not among: {', '.join(map(repr, names))}.")
