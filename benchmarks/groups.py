"""Misses by speaker group, from `kws evaluate --json` on the recordings that cut_phrases.py makes."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import TextIO

import click


@click.command(help=__doc__)
@click.argument("evaluation", type=click.File())
def main(evaluation: TextIO) -> None:
    missed: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for recording in json.load(evaluation)["recordings"]:
        missed[Path(recording["file"]).stem][recording["condition"]].append(recording["missed_at_rate"])
    conditions = sorted(next(iter(missed.values())))
    click.echo(f"| Speakers | Phrases | {' | '.join(conditions)} |\n|---|{'--:|' * (1 + len(conditions))}")
    for group, results in sorted(missed.items()):
        rates = " | ".join(f"{mean(results[condition]):.0%}" for condition in conditions)
        click.echo(f"| {group} | {len(results[conditions[0]])} | {rates} |")


if __name__ == "__main__":
    main()
