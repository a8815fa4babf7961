"""The web export's size, its speed in Node, and its events beside Python's, on a folder for each phrase."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from kws import Detector, read_audio
from kws_export.exporting import export

LISTENER = """
    import { buffer } from "node:stream/consumers";
    import { Detector } from "./kws.js";
    const audio = new Int16Array(Uint8Array.from(await buffer(process.stdin)).buffer);
    const detector = await Detector.load(), before = process.cpuUsage();
    const found = [...await detector.process(audio), ...await detector.flush()];
    console.log(JSON.stringify([found, process.cpuUsage(before).user / 1e6]));
"""


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--every", default=10, help="Take every Nth recording.")
def main(folder: Path, every: int) -> None:
    paths = sorted(folder.glob("*/*.wav"))[::every]
    detector = Detector(sorted({path.parent.name.replace("-", " ") for path in paths}))
    audio = np.concatenate([read_audio(path) for path in paths])
    samples = (audio * 32768).round().clip(-32768, 32767).astype(np.int16)
    with TemporaryDirectory() as site:
        export(detector, Path(site), "web")
        loaded = [path for kind in ("*.html", "*.css", "*.js", "model.*") for path in Path(site).glob(kind)]
        print(f"First load: {sum(path.stat().st_size for path in loaded):,} bytes")
        command = ["node", "--input-type=module", "-e", LISTENER]
        found, seconds = json.loads(subprocess.check_output(command, cwd=site, input=samples.tobytes()))
    expected, duration = detector.process(samples) + detector.flush(), len(samples) / 16000
    print(f"{len(paths)} recordings, {duration:.0f} s: {seconds / duration:.1%} of a core")
    print(f"{len(expected)} events in Python and {len(found)} in Node")
    ours = [event._asdict() for event in expected]
    print(f"{len(ours) - len(unmatched(ours, found, 0.001))} are at the same step")
    print("Scores of those only in Python:", unmatched(ours, found, 0.5), "only in Node:", unmatched(found, ours, 0.5))


def unmatched(events: list[dict], others: list[dict], seconds: float) -> list[float]:
    """The scores of the events that have no counterpart so near."""
    return [
        round(event["score"], 2)
        for event in events
        if not any(o["keyword"] == event["keyword"] and abs(o["time"] - event["time"]) < seconds for o in others)
    ]


if __name__ == "__main__":
    main()
