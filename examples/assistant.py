"""The whole loop: a wake word, the request, and a spoken question that is answered with one syllable."""

import contextlib
import sys

import numpy as np

import kws


def transcribe(audio: np.ndarray, sample_rate: int) -> str:
    """Your speech recogniser goes here."""
    return f"{len(audio) / sample_rate:.1f} s of audio"


def say(text: str) -> None:
    """Your speech synthesiser goes here. It should return when it has finished."""
    print(text)


playback = sys.argv[1] if len(sys.argv) > 1 else None  # such as @DEFAULT_MONITOR@, to hear over music

with contextlib.suppress(KeyboardInterrupt), kws.listen("hey computer", playback=playback) as listener:
    for detection in listener:
        request = listener.utterance(detection)
        if not len(request):
            continue
        with listener.paused():
            say(f"I heard {transcribe(request, listener.sample_rate)}. Shall I go ahead?")
        answer = listener.command(["yes", "no", "stop"], seconds=5)
        with listener.paused():
            say("Done." if answer and answer.keyword == "yes" else "Cancelled.")
