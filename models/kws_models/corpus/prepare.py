"""The stages of `kws corpus`. Each skips what an earlier run finished."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from kws_models.corpus.features import featurise
from kws_models.corpus.store import Corpus, FeatureStore, Recording
from kws_runtime.errors import AudioError

BATCH = 256  # recordings between saves


def with_transcripts(corpus: Corpus, recordings: list[Recording]) -> list[Recording]:
    """`recordings`, with model-labelled text for those that have none."""
    from kws_models.corpus.transcribe import transcribe

    log = corpus.folder / "transcripts.jsonl"
    lines = log.read_text().split("\n") if log.exists() else []
    texts = dict(json.loads(line) for line in lines if line.endswith('"]'))
    english = (recording for recording in recordings if recording.language == "en")
    missing = [Path(recording.path) for recording in english if not recording.text and recording.path not in texts]
    if missing:
        with log.open("a", buffering=1) as file:
            for path, text in tqdm(transcribe(missing), "transcribing", len(missing), unit="clip"):
                texts[str(path)] = text
                file.write("\n" + json.dumps([str(path), text]))
    return [replace(recording, text=recording.text or texts.get(recording.path, "")) for recording in recordings]


def add_features(store: FeatureStore, recordings: list[Recording], jobs: int, rooms: Sequence[Path] = ()) -> list[str]:
    """Append the recordings that the store lacks. Returns a message for each that could not be read."""
    stored = {recording.path for recording in store.recordings}
    # A speaker stays on the side of the split that it was first given.
    sides = {recording.speaker: recording.held_out for recording in store.recordings}
    new = {recording.path: recording for recording in recordings if recording.path not in stored}
    for path, recording in new.items():
        if recording.speaker:
            new[path] = replace(recording, held_out=sides.setdefault(recording.speaker, recording.held_out))
    problems = []
    with ProcessPoolExecutor(jobs, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        for batch in _batches(list(new.values()), "features"):
            results = list(pool.map(partial(_features_or_problem, views=store.views, rooms=rooms), batch, chunksize=8))
            problems += [result for result in results if isinstance(result, str)]
            store.append([result for result in results if not isinstance(result, str)])
    return problems


def add_alignments(corpus: Corpus, align: Callable[[list[Recording], np.ndarray], np.ndarray]) -> None:
    """Align the recordings that are not yet. `align` takes recordings and their features, end to end."""
    done = corpus.aligned_recordings()
    start, features = int(corpus.speech.edges()[done]), corpus.speech.features()
    for batch in _batches(corpus.speech.recordings[done:], "aligning"):
        end = start + sum(recording.frames for recording in batch)
        corpus.write_alignment(start, align(batch, features[start:end, 0]))
        start = end


def _features_or_problem(recording: Recording, views: int, rooms: Sequence[Path]) -> tuple[Recording, np.ndarray] | str:
    try:
        return featurise(recording, views, rooms)
    except AudioError as error:
        return str(error)


def _batches(recordings: list[Recording], stage: str) -> Iterator[list[Recording]]:
    with tqdm(desc=stage, total=len(recordings), unit="clip", disable=not recordings) as progress:
        for first in range(0, len(recordings), BATCH):
            batch = recordings[first : first + BATCH]
            yield batch
            progress.update(len(batch))
