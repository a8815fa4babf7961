"""Files that commit 476b4da wrote, or bundled, and the events that it gave on `speech()`.

All come from a tiny model, and have frames of 120 ms unless their names say otherwise. "mirror.kws" holds the open
model with frames of 360 ms. The events were the same beside a typed phrase with the same frame. Never make them again.
"""

import json
import tarfile
from pathlib import Path

import numpy as np

from support.speech import say, to_int16

# By file and by sensitivity. An open model's are for OPEN_KEYWORDS.
EVENTS = json.loads(Path(__file__).with_name("events.json").read_text())
OPEN_KEYWORDS = ["lights on", "lights off"]


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("files.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def speech():
    apart = say("lights on", "smart mirror", "sentence", "hey computer", pause=0.7)
    rushed = say("lights off", "lights off", "lights on", "smart mirror", "smart mirror", "lights off", pause=0)
    return to_int16(np.concatenate([apart, rushed]))
