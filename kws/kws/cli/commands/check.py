"""`kws check`"""

import json
from typing import TYPE_CHECKING, Any

import click

from kws.cli.keyword_list import read_keyword_list
from kws.cli.options import detector_options, load_detector
from kws.cli.output.lines import printable
from kws_runtime.errors import KeywordError, ModelError

if TYPE_CHECKING:
    from kws.checking.report import Report


@click.command()
@click.argument("keywords", nargs=-1, metavar="PHRASE...")
@detector_options
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each phrase.")
def command(as_json: bool, **detector_settings: Any) -> None:
    """Say how good a phrase is, with no recordings of it.

    \b
    kws check "hey computer" jarvis
    """
    from kws.checking.report import check
    from kws_runtime.keywords.loading import keyword_file

    keywords_file = detector_settings["keywords_file"]
    listed = [*detector_settings["keywords"], *(read_keyword_list(keywords_file) if keywords_file else ())]
    for path in filter(keyword_file, listed):
        raise KeywordError(f"{path} is a keyword file, and only typed phrases can be checked. Use `kws evaluate`.")
    detector, settings = load_detector(**detector_settings)
    model = detector.keyword_sets[0].model
    if model.is_legacy:
        raise ModelError(f"{model.path} is from an earlier kws and cannot rate a phrase. Leave out --model.")
    for phrase, threshold in zip(detector.keywords, detector.thresholds.tolist(), strict=True):
        report = check(phrase, settings["language"], model, threshold)
        click.echo(json.dumps(report._asdict()) if as_json else _format(report))


def _format(report: "Report") -> str:
    from kws.checking.prediction import Prediction
    from kws.checking.report import summary

    sections = {
        "Said as": [f"/{phones}/" for phones in report.pronunciations],
        "Sounds like": [", ".join(report.sounds_like)],
        "Expect": [f"{summary(Prediction(report.expected_misses, report.false_alarms_an_hour))} of speech"],
        "Advice": report.advice,
    }
    lines = (f"  {'' if at else title:13}{line}" for title, each in sections.items() for at, line in enumerate(each))
    return "\n".join(map(printable, [report.phrase, *lines]))
