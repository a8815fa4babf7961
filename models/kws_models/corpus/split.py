"""Choosing the speakers who are held out of training."""

import hashlib
from dataclasses import replace

from kws_models.corpus.store import Recording

HELD_OUT_PERCENT = 10


def percentile(speaker: str) -> float:
    """Speech Commands' own rule for splitting speakers, so that its validation speakers are ours too."""
    digest = hashlib.sha1(speaker.rpartition("/")[2].encode(errors="replace")).hexdigest()
    return int(digest, 16) % 2**27 * 100 / (2**27 - 1)


def hold_out(source: list[Recording]) -> list[Recording]:
    """One source's recordings with a tenth of the speakers held out."""
    # A clip of an unknown speaker could be anyone's, so then nobody can be promised to stay out of training.
    all_known = all(recording.speaker for recording in source)
    return [replace(item, held_out=all_known and percentile(item.speaker) < HELD_OUT_PERCENT) for item in source]


def with_both_sides(recordings: list[Recording]) -> list[Recording]:
    """A corpus's recordings, with some on each side even if it is too small for a tenth to come out."""
    if len({recording.held_out for recording in recordings}) != 1:
        return recordings
    speakers = {recording.speaker for recording in recordings}
    if len(speakers) > 1 and "" not in speakers:
        chosen = min(speakers, key=percentile)
        return [replace(recording, held_out=recording.speaker == chosen) for recording in recordings]
    # There are no speakers to tell apart, so the best left is to hold out the last recordings.
    first = len(recordings) - max(len(recordings) * HELD_OUT_PERCENT // 100, 1)
    return [replace(item, speaker="", held_out=index >= first) for index, item in enumerate(recordings)]
