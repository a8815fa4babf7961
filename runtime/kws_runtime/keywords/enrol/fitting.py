"""Fitting a template to takes: each state learns the embedding of its part of the phrase."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kws_runtime.audio.speech import find_phrase
from kws_runtime.keywords.budgets import STEP_PENALTY
from kws_runtime.keywords.enrol.copies import Encoder, clean_copies, roughened
from kws_runtime.keywords.enrol.takes import Take
from kws_runtime.keywords.template import Template
from kws_runtime.steps import STEP_LENGTH

# Each take is also heard slower and deeper, and faster and higher, and each of those in so many kinds of noise.
SPEEDS, ROUGH_COPIES = (1.0, 0.92, 1.08), 6
LAG = 4  # steps until a model has taken in a phrase's end
# A path spends a step or more in each state, so fewer allow quicker speech. A short phrase needs all that it can get.
STEPS_A_STATE, EXTRA_STATES, ROUNDS = 1.6, 3, 3
# A state's cost is the sigmoid of these: for a step that is nothing like it, and for its own mean.
UNLIKE_LOGIT, ALIKE_LOGIT = 2.0, -4.0
# Directions in which the copies differ count for less. This share of their mean variance is added to every direction's.
SHRINKAGE = 1.5
# A state's credit is held to the first of these times the number of states, since other speech soon falls behind a
# longer chain; and to the second, against a phrase with one word changed.
FALSE_ALARM_COST, NEAR_MISS_COST = 0.0036, 0.062
# A template that fits its takes backwards nearly as well would fit much else. It gets at most this share of that cost.
BACKWARDS_SHARE = 0.5


def fit_template(encoder: Encoder, takes: Sequence[Take]) -> Template:
    copies, random = clean_copies(takes, SPEEDS), np.random.default_rng(0)
    versions = ([copy, *(roughened(copy, random) for _ in range(ROUGH_COPIES))] for copy in copies)
    embeddings = [np.stack([encoder.embeddings(version) for version in each]) for each in versions]
    spans = [find_phrase(copy) or slice(0, len(copy) - LAG * STEP_LENGTH) for copy in copies]
    steps = [slice(span.start // STEP_LENGTH, span.stop // STEP_LENGTH + LAG) for span in spans]
    weights = fit_weights(embeddings, steps).astype(np.float32)
    backwards = np.mean([_cost(_costs(encoder.embeddings(copy[::-1].copy()), weights)) for copy in copies])
    states = weights.shape[1]
    return Template(
        weights, min(FALSE_ALARM_COST * states, NEAR_MISS_COST, BACKWARDS_SHARE * float(backwards) / states)
    )


def fit_weights(embeddings: Sequence[np.ndarray], spans: Sequence[slice]) -> np.ndarray:
    """From each copy's (versions, steps, width), with the clean version first, and the steps of its phrase."""
    steps = np.concatenate([copy.reshape(-1, copy.shape[2]) for copy in embeddings], dtype=np.float64)
    identity = np.eye(steps.shape[1])
    # The recurrence has no bias, but every embedding has much the same length along one direction.
    unit = np.linalg.solve(steps.T @ steps / len(steps) + 0.01 * identity, steps.mean(0))
    centre = unit / (unit @ unit)
    states = round(np.mean([span.stop - span.start for span in spans]) / STEPS_A_STATE) + EXTRA_STATES
    edges = [np.linspace(span.start, span.stop, states + 1).round().astype(int) for span in spans]
    for _ in range(ROUNDS):
        examples = np.concatenate(list(map(_by_state, embeddings, edges))) - centre
        means = examples.mean(0)
        scatter = np.cov((examples - means).reshape(-1, len(unit)).T)
        directions = np.linalg.solve(scatter + SHRINKAGE * scatter.diagonal().mean() * identity, means.T)
        directions *= (ALIKE_LOGIT - UNLIKE_LOGIT) / (directions * means.T).sum(0)
        weights = directions + np.outer(unit, UNLIKE_LOGIT - centre @ directions)
        # A copy that is too short for a step in each state keeps its even spacing.
        edges = [
            align(_costs(copy[0], weights)) if copy.shape[1] >= states else own
            for copy, own in zip(embeddings, edges, strict=True)
        ]
    return weights


def align(costs: np.ndarray) -> np.ndarray:
    """The steps at which the cheapest path through (steps, states) costs enters each state, and leaves the last."""
    totals = np.full(np.add(costs.shape, 1), np.inf)
    totals[:, 0] = 0
    for step, row in enumerate(costs):
        totals[step + 1, 1:] = np.minimum(totals[step, :-1], totals[step, 1:]) + row
    edges = [int(totals[:, -1].argmin())]
    for has_entered in (totals[:, :-1] <= totals[:, 1:]).T[::-1]:
        edges.append(int(np.flatnonzero(has_entered[: edges[-1]])[-1]))
    return np.array(edges[::-1])


def _costs(embeddings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return STEP_PENALTY + 0.5 + 0.5 * np.tanh(embeddings @ weights / 2)


def _cost(costs: np.ndarray) -> float:
    """Of the cheapest path. Without a step for each state there is none, and every state counts as missed."""
    if len(costs) < costs.shape[1]:
        return costs.shape[1]
    return sum(costs[first:last, state].sum() for state, (first, last) in enumerate(pairwise(align(costs))))


def _by_state(versions: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each version's mean embedding in each state."""
    firsts = np.minimum(edges, versions.shape[1] - 1)
    return np.stack([versions[:, first : max(last, first + 1)].mean(1) for first, last in pairwise(firsts)], 1)
