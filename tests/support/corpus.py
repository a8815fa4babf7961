"""A tiny corpus, spoken by espeak-ng."""

import subprocess

import numpy as np

from support.speech import write_wav
from support.tools import require_programs

VOICES = ("en-us", "en-us+f3", "en-gb", "en-us+m3", "en-gb+f2")
SENTENCES = (
    "open the garden gate before the rain comes",
    "my new computer is under the kitchen table",
    "hey, please turn the lights on in the hall",
    "a smart boy looked in the mirror and smiled",
    "she sells fresh vegetables at the market",
    "switch off the television and go to bed",
    "the yellow bird enjoyed a huge cheese sandwich",
    "thank you for the good book about whales",
)


def speak(text, path, voice=VOICES[0], words_a_minute=150):
    require_programs("espeak-ng")
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["espeak-ng", "-v", voice, "-s", str(words_a_minute), "-w", path, text], check=True)
    return path


def make_sources(folder):
    """Write recordings, their manifest and a folder of noise. Returns the last two."""
    lines = ["audio\ttext\tspeaker"]
    for speaker, voice in enumerate(VOICES):
        for number, text in enumerate(SENTENCES):
            speak(text, folder / f"{speaker}-{number}.wav", voice)
            lines.append(f"{speaker}-{number}.wav\t{text}\tspeaker-{speaker}")
    (folder / "speech.tsv").write_text("\n".join(lines) + "\n")
    (folder / "noise").mkdir()
    write_wav(folder / "noise" / "hiss.wav", np.random.default_rng(0).normal(0, 0.05, 80_000))
    return folder / "speech.tsv", folder / "noise"
