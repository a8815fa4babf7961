"""What the tests of each export target share."""

from pathlib import Path

import numpy as np
from click.testing import CliRunner

from kws.cli.main import main
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.enrolment import Enrolment
from support.speech import say, to_int16

KEYWORDS = ["hey computer", "smart mirror"]
HOSTILE_NAME = "caf\u00e9 \"1\" 'a' */ /* ??/ %s%n \\0 </script><script>alert(1)</script><b>&amp; $(id) {{7*7}} \u65e5"


def export(*arguments, succeeds=True):
    """Runs `kws export` in this process, which saves loading its libraries each time. Returns what it printed."""
    result = CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def speech():
    """Each of KEYWORDS once, with other words between, as floats that 16 bits hold exactly."""
    return to_int16(say("hey computer", "sentence", "smart mirror", pause=0.6)).astype(np.float32) / 32768


def in_frames(samples, length):
    return samples[: len(samples) // length * length].reshape(-1, length)


def enrolled(folder, name, phrase):
    """An enrolment file whose name can be anything."""
    path = Path(folder, "enrolled.kws")
    Enrolment(name, tuple(sum(words, ()) for words in pronounce(phrase))).save(path)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def jumpy_scores(seed, frames, keywords):
    """Scores with short peaks, long plateaus, ties, and values exactly at a threshold of a half."""
    random = np.random.default_rng(seed)
    levels = random.choice([0, 0.5, 0.6, 0.75, 0.9, 0.99], (frames, keywords), p=[0.75, *[0.05] * 5])
    return levels.repeat(random.choice([1, 1, 1, 1, 2, 3, 12], frames), 0)[:frames].astype(np.float32)
