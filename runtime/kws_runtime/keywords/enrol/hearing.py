"""What an open model makes of takes: the phones that it hears, and how well pronunciations score."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import soxr

from kws_runtime.audio.channels import Samples
from kws_runtime.keywords.enrol.takes import SAMPLE_RATE, Take
from kws_runtime.keywords.tables import Tables, make_tables
from kws_runtime.keywords.tokens import AFTER, ANY_PLACE, ANY_STRESS, BEFORE, Tokens
from kws_runtime.model.file import Model

# Each take is also heard slower and deeper, and faster and higher, as its speaker may be on another day.
SPEEDS = (1.0, 0.92, 1.08)
HISS = 0.002  # of a take's peak: no microphone gives pure zeros
LEAD_SECONDS, TAIL_SECONDS = 0.12, 0.6
CLOSING_STATES = 4
_ANY_CHAIN: Tokens = ((BEFORE, ANY_STRESS, ANY_PLACE), (AFTER, ANY_STRESS, ANY_PLACE))


class Margins(NamedTuple):
    """The allowance that paths have left, as (chains, copies). Above zero is a score over a half."""

    peak: np.ndarray
    waiting: np.ndarray  # in the chain's closing states, after the pause that ends a copy


class Hearing:
    """Its results have a column for each copy of each take: one at each of `speeds`."""

    def __init__(self, model: Model, takes: Sequence[Take], speeds: Sequence[float] = SPEEDS) -> None:
        self._model = model
        self._copies = [self._frames(take.samples, speed) for take in takes for speed in speeds]

    @cached_property
    def posteriors(self) -> list[np.ndarray]:
        """Each copy's (steps, 1 + phones) probabilities, with CTC's blank first."""
        tables, recogniser = make_tables(self._model, [[_ANY_CHAIN]]), self._model.side_graph("recogniser")
        runs = (self._run(frames, tables, "encoding") for frames in self._copies)
        encodings = (np.concatenate([result["encoding"] for result in run]) for run in runs)
        return [np.exp(recogniser.run(None, {"encoding": encoding})[0], dtype=np.float64) for encoding in encodings]

    def margins(self, chains: Sequence[Tokens]) -> Margins:
        """Scores would not do, since they saturate."""
        tables, outputs = make_tables(self._model, [chains]), self._model.session.get_outputs()
        # A model with no `peaks` is scored on the state that each frame leaves.
        output = "peaks" if any(node.name == "peaks" for node in outputs) else "next_paths"
        ends, peaks, waiting = tables.ends[0], [], []
        closing, phones = [ends], np.array([len(chain) - 2 for chain in chains])
        for back in range(1, CLOSING_STATES):
            closing.append(np.where(back <= phones, tables.sources[closing[-1]], closing[-1]))
        closing_states = np.array(closing)
        for frames in self._copies:
            results = list(self._run(frames, tables, output))
            peaks.append(np.max([result[output][ends] for result in results], 0))
            waiting.append(results[-1]["next_paths"][closing_states].max(0))
        return Margins(np.transpose(peaks - tables.cutoffs), np.transpose(waiting - tables.cutoffs))

    def _frames(self, samples: Samples, speed: float) -> np.ndarray:
        rate, length = self._model.sample_rate, self._model.frame_length
        copy = soxr.resample(samples, SAMPLE_RATE * speed, rate)
        lead, tail = round(LEAD_SECONDS * rate), round(TAIL_SECONDS * rate)
        copy = np.pad(copy, (lead, tail + -(lead + len(copy) + tail) % length))
        copy += np.random.default_rng(0).normal(0, HISS * np.abs(copy).max(), len(copy))
        return copy.reshape(-1, length)

    def _run(self, frames: np.ndarray, tables: Tables, output: str) -> Iterator[dict[str, np.ndarray]]:
        """One output and the next state, on each frame. A Stepper would need a new session for every size of table."""
        session, constants, sizes = self._model.session, tables.inputs(), tables.sizes()
        state = {
            node.name: np.zeros([sizes.get(size, size) for size in node.shape], np.float32)
            for node in session.get_inputs()
            if node.name not in ("samples", *constants)
        }
        names = list(dict.fromkeys([*(f"next_{name}" for name in state), output]))
        for frame in frames:
            results = session.run(names, {"samples": frame, **constants, **state})
            state = dict(zip(state, results, strict=False))
            yield dict(zip(names, results, strict=True))
