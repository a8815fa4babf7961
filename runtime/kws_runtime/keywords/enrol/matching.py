"""What an open model makes of copies of takes: the phones that it recognises, and how well chains match."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soxr

from kws_runtime.audio.channels import Samples
from kws_runtime.keywords.enrol.takes import Take
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.keywords.tokens import Tokens, tokenise
from kws_runtime.model.file import Model
from kws_runtime.stepper import run_whole
from kws_runtime.steps import SAMPLE_RATE, STEP_LENGTH

HISS = 0.002  # of a take's peak: no microphone gives pure zeros
LEAD, TAIL = 3 * STEP_LENGTH, 15 * STEP_LENGTH
CLOSING_STATES = 4


class Margins(NamedTuple):
    """The allowance that paths have left, as (chains, copies). Above zero is a score over a half."""

    peak: np.ndarray
    waiting: np.ndarray  # in the chain's closing states, after the pause that ends a copy


def make_copies(takes: Sequence[Take], speeds: Sequence[float] = (1.0,)) -> list[Samples]:
    """Each take at each speed, between pauses, in whole steps."""
    copies, random = [], np.random.default_rng(0)
    for samples in (
        soxr.resample(take.samples, SAMPLE_RATE * speed, SAMPLE_RATE) for take in takes for speed in speeds
    ):
        copy = np.pad(samples, (LEAD, TAIL + -len(samples) % STEP_LENGTH))
        copies.append((copy + random.normal(0, HISS * np.abs(copy).max(), len(copy))).astype(np.float32))
    return copies


def recognise(model: Model, copies: Sequence[Samples]) -> list[np.ndarray]:
    """Each copy's (steps, 1 + phones) probabilities, with CTC's blank first."""
    session = KeywordSet(model, (), model.tables([[tokenise((), model.phones)]])).open(["encoding"])
    recogniser = model.side_graph("recogniser")
    encodings = (run_whole(session, copy, ["encoding"])[0] for copy in copies)
    return [np.exp(recogniser.run(None, {"encoding": encoding})[0], dtype=np.float64) for encoding in encodings]


def match(model: Model, chains: Sequence[Tokens], copies: Sequence[Samples]) -> Margins:
    """Scores would not do, since they saturate."""
    tables = model.tables([[chain] for chain in chains])
    session = KeywordSet(model, (), tables).open(["margins"])
    margins, paths = zip(*(run_whole(session, copy, ["margins", "next_paths"]) for copy in copies), strict=True)
    # Chains share states, so `Tables.outlook` would credit each with the best prospect of any.
    values, states, prospects = np.concatenate(paths), tables.ends[:, 0], -tables.cutoffs[:, 0]
    waiting = []
    for _ in range(CLOSING_STATES):
        waiting.append(values[:, states] + prospects)
        moves = tables.debt_rates[tables.sources[states]] > 0  # a chain's first state always holds a path
        prospects, states = prospects + moves * tables.credits[states], np.where(moves, tables.sources[states], states)
    return Margins(np.transpose([each.reshape(-1, len(chains)).max(0) for each in margins]), np.max(waiting, 0).T)
