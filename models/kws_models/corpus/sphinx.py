"""First alignments from PocketSphinx, for training an aligner when there is none."""

from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pocketsphinx

from kws_models.corpus.store import Recording, blank_alignment, write_phone
from kws_runtime.audio.files import read_audio
from kws_runtime.errors import KeywordError
from kws_runtime.g2p import split_words
from kws_runtime.phones import PHONES

# PocketSphinx's frames are centred on their start; ours end there.
FRAME_OFFSET = 2


def align(recordings: list[Recording], every: int) -> np.ndarray:
    """The alignment of `recordings` end to end, of which only one in `every` is worked out."""
    alignments = [blank_alignment(recording.frames) for recording in recordings]
    # PocketSphinx sometimes crashes, and must not take the run with it.
    with ProcessPoolExecutor(1) as worker, suppress(BrokenProcessPool):
        alignments[::every] = list(worker.map(_align_one, recordings[::every]))
    return np.concatenate(alignments)


def _align_one(recording: Recording) -> np.ndarray:
    rows = blank_alignment(recording.frames)
    decoder, words = _decoder(), []
    with suppress(KeywordError):
        words = split_words(recording.text)
    # Its model knows only English, though its dictionary has many words that look like those of other languages.
    if recording.language != "en" or not words or not all(map(decoder.lookup_word, words)):
        return rows
    audio = (read_audio(Path(recording.path)).clip(-1, 1) * 32767).astype("<i2").tobytes()
    try:
        # One pass finds the words, and a second their phones.
        for choose_search in (lambda: decoder.set_align_text(" ".join(words)), decoder.set_alignment):
            choose_search()
            decoder.start_utt()
            decoder.process_raw(audio, full_utt=True)
            decoder.end_utt()
    except RuntimeError:
        return rows
    for word in decoder.get_alignment():
        for index, phone in enumerate(word):
            span = rows[:-1][phone.start + FRAME_OFFSET :][: phone.duration]
            write_phone(span, phone.name if phone.name in PHONES else "", starts_word=index == 0)
    return rows


@cache
def _decoder() -> pocketsphinx.Decoder:
    return pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")
