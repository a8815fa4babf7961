"""Flash, RAM and instructions of the C export on an emulated Cortex-M4, as a Markdown table.

Needs make, arm-none-eabi-gcc with newlib, and qemu-system-arm.
"""

import argparse
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kws import Detector
from kws_export.exporting import export
from kws_runtime.audio.files import read_audio

AUDIO = Path(__file__).parents[1] / "examples" / "hey-computer.wav"
PHRASES = (
    *("hey computer", "smart mirror", "lights off", "lights on", "volume up"),
    *("volume down", "open the door", "next track", "start the timer", "good morning"),
)


def measure(model: str, keywords: int) -> str:
    detector = Detector(PHRASES[:keywords], model=model)
    with TemporaryDirectory() as folder:
        export(detector, Path(folder), "c")
        np.rint(read_audio(AUDIO) * 32767).astype("<i2").tofile(Path(folder, "audio.raw"))
        printed = subprocess.check_output(["make", "-s", "emulate"], cwd=folder, text=True)
    costs = {what: int(number) for number, what in re.findall(r"(\d+) (?:bytes of )?(flash|RAM|instructions)", printed)}
    flash, ram, a_step = costs["flash"] / 1024, costs["RAM"] / 1024, costs["instructions"] / 1e6
    return f"| {model} | {keywords} | {flash:.0f} | {ram:.1f} | {a_step:.2f} M |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["tiny", "default"])
    parser.add_argument("--keywords", nargs="+", type=int, choices=range(1, len(PHRASES) + 1), default=[1, 10])
    arguments = parser.parse_args()
    print("| Model | Keywords | Flash, KB | RAM, KB | Instructions for 40 ms |\n|---|---|---|---|---|")
    for model in arguments.models:
        for keywords in arguments.keywords:
            print(measure(model, keywords), flush=True)


if __name__ == "__main__":
    main()
