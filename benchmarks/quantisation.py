"""Misses of the float and int8 exports on a set of real recordings, by `kws evaluate`, as a Markdown table."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kws import Detector
from kws_export.exporting import export
from kws_runtime.audio.files import find_audio

# The web target does the arithmetic of `--int8`, and the c target that of portable.
FORMS = {"float": ("onnx", False), "`--int8`": ("onnx", True), "`--target portable --int8`": ("portable", True)}


def evaluate(model: Path, arguments: argparse.Namespace) -> dict:
    background = find_audio([arguments.set / "background"])[:: arguments.every]
    options = ["-k", model, "--json", "--false-alarms", str(arguments.false_alarms)]
    options += [part for path in background for part in ("--background", path)]
    return json.loads(subprocess.check_output([sys.executable, "-m", "kws", "evaluate", arguments.set, *options]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="laid out as CONDITION/PHRASE/*, beside background/")
    parser.add_argument("--model", default="default")
    parser.add_argument("--every", type=int, default=1, help="use every Nth background file")
    parser.add_argument("--false-alarms", type=float, default=0.37, help="an hour, for each keyword")
    arguments = parser.parse_args()
    folders = [path for path in arguments.set.glob("*/*") if path.is_dir() and path.parent.name != "background"]
    detector = Detector(sorted({path.name.replace("-", " ") for path in folders}), model=arguments.model)
    print(
        "| Export | KB | Misses at a fixed rate of false alarms | Misses at the default threshold |\n|---|---|---|---|"
    )
    with TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        for name, (target, int8) in FORMS.items():
            export(detector, model, target, int8)
            report = evaluate(model, arguments)
            misses = (
                ", ".join(f"{result['miss_rate']:.1%} {key}" for key, result in report[point]["conditions"].items())
                for point in ("at_rate", "at_sensitivity")
            )
            print(f"| {name} | {model.stat().st_size / 1024:,.0f} | {' | '.join(misses)} |", flush=True)
    print(
        f"\nThe {arguments.model} model, {len(detector.keywords)} phrases, {len(report['recordings'])} recordings. The "
        f"rate is {report['allowed_false_alarms']} for each phrase in {report['background_hours']:.1f} h of background."
    )


if __name__ == "__main__":
    main()
