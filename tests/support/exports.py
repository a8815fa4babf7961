"""What the tests of each export target share."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from kws.cli.main import main
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.enrolment import Enrolment
from kws_runtime.trigger import Trigger
from support.speech import say, to_int16

KEYWORDS = ["hey computer", "smart mirror"]
# Between them they have every kind of patience and rank.
RIVALS = ["lights on", "lights off", "turn the lights on", "hey", "hey computer", "smart mirror"]
# With other arithmetic, a score that only just passes its threshold or its rival may do so a step or two later.
STEPS_APART = 0.085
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


def events(detector, samples):
    return detector.process(samples) + detector.flush()


def make(folder, *arguments):
    result = subprocess.run(["make", "-s", *arguments], cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def parsed(printed, unit=1):
    """The detections that a C program printed."""
    rows = (line.split("\t") for line in printed.splitlines() if "\t" in line)
    names = ("time", "score", "start", "end")
    return [{"keyword": row.pop(1)} | {n: float(x) * unit for n, x in zip(names, row, strict=True)} for row in rows]


def demo(folder, samples):
    return parsed(subprocess.check_output([folder / "kws_demo"], input=samples.tobytes()).decode())


def random_steps(seed, steps, keywords):
    """Scores with peaks, plateaus, ties and values exactly at a threshold of a half; and ages, long and short."""
    random = np.random.default_rng(seed)
    levels = random.choice([0, 0.5, 0.6, 0.75, 0.9, 0.99], (steps, keywords), p=[0.85, *[0.03] * 5])
    scores = levels.repeat(random.choice([1, 1, 1, 1, 2, 3, 12], steps), 0)[:steps]
    return scores.astype(np.float32), random.integers(0, 20, scores.shape).astype(np.float32)


def triggered(detector, scores, ages):
    """What Python's trigger fires on these steps, with the events that were waiting at their end."""
    trigger = Trigger(detector.keywords, detector.thresholds, detector.rivalry)
    found = trigger.run(0, scores, ages) + trigger.fire(len(scores))
    assert {event.keyword for event in found} == set(detector.keywords)
    return found


def assert_same_events(found, expected, within=0.006):
    """`found` are dicts. `within` is in seconds."""
    assert expected and [event["keyword"] for event in found] == [event.keyword for event in expected]
    for name, allowed in {"time": within, "start": within, "end": within, "score": 0.1}.items():
        assert [event[name] for event in found] == pytest.approx([getattr(e, name) for e in expected], abs=allowed)
