"""Checking an exported graph against the keyword sets that it came from, and keeping the vectors for its users.

The probe says no keyword, so on it a deaf graph would give the right scores. But state is an input: a seed puts paths
in every state of every chain, at a level that rises from one seed to the next until all keywords have fired.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kws_export.passes.merging import RESULTS, prefixes
from kws_export.verify.probe import probe_frames
from kws_runtime.errors import ModelError
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.model.file import FORMAT_VERSION
from kws_runtime.model.session import Session, open_session
from kws_runtime.stepper import Stepper
from kws_runtime.steps import STEP_LENGTH

CHECKED_STEPS, REFERENCE_FRAMES = 300, 12
# How the names of state end. In the unsteady, rounding decides between values that are far apart.
PATH_STATE, UNSTEADY_STATE = "paths", ("path_ages", "since_crossing")
LEVELS = np.arange(-8, 80, 0.25)  # of paths: wide enough for any model's cutoffs
FAINTEST = 1e-4  # nearer to 0 or 1, a score says little of its logit
TOLERANCES = {
    "scores": 3.0,  # in any one logit. A wrong sound costs about 9
    "paths": 0.6,  # in any one, where a wrong sound costs about 1. A debt multiplies, so it allows that much more
    "state": 0.25,  # RMS, in any other one tensor
    "ages": 0.5,  # the median, since rounding settles ties between paths
}

Arrays = dict[str, np.ndarray]


def logits(scores: np.ndarray) -> np.ndarray:
    kept = scores.astype(float).clip(FAINTEST, 1 - FAINTEST)
    return np.log(kept / (1 - kept))


def stepped(session: Session, frames: np.ndarray, size: int = 0, seeds: Sequence[Arrays] = ()) -> Arrays:
    """Each frame's results, of `size` unless the graph fixes that, and its state. A seed restarts the stream."""
    shapes = {node.name: size or node.shape[0] for node in session.get_outputs() if node.name in RESULTS}
    audio, results = np.zeros_like(frames[:1]), {name: np.zeros((1, n), np.float32) for name, n in shapes.items()}
    stepper, history = Stepper(session, audio, results), []
    for index, audio[0] in enumerate(frames):
        if seeds:
            stepper.reset()
            for name, array in seeds[index].items():
                stepper.state[name][...] = array
        stepper.run(1)
        now = {name: array[0] for name, array in results.items()} | stepper.state
        history.append({name: array.copy() for name, array in now.items()})
    return {name: np.stack([each[name] for each in history]) for name in history[0]}


@dataclass(frozen=True)
class Expected:
    """What the sets' own graphs give. Results are (frames, steps, keywords), and state has the closed graph's names."""

    samples: np.ndarray
    probed: Arrays
    seeds: list[Arrays]
    seeded: Arrays  # on the first frame

    @classmethod
    def of(cls, sets: Sequence[KeywordSet], names: Sequence[str], steps: int) -> "Expected":
        samples, random = probe_frames(CHECKED_STEPS // steps, steps * STEP_LENGTH), np.random.default_rng(0)
        probed, seeded, seeds = list[Arrays](), list[Arrays](), [Arrays() for _ in LEVELS]
        is_telling = np.zeros(len(LEVELS), bool)
        for each, prefix in zip(sets, prefixes(sets), strict=True):
            session, size = each.session, steps * len(each.keywords) if each.tables else 0
            shapes = {n.name: n.shape for n in session.get_inputs() if n.name.endswith((PATH_STATE, "path_ages"))}
            own = [{name: _around(level, shape, random) for name, shape in shapes.items()} for level in LEVELS]
            probed.append(_by_step(stepped(session, samples, size), each, steps, prefix))
            seeded.append(_by_step(stepped(session, samples[[0] * len(own)], size, own), each, steps, prefix))
            peaks = seeded[-1]["scores"].max(1)
            if deaf := [name for name, peak in zip(each.names, peaks.max(0), strict=True) if not peak > 0.5]:
                raise ModelError(f"{deaf[0]!r} can never fire, so nothing was written. Make {each.model.path} again.")
            stirs = (peaks > FAINTEST).any(1) & (peaks < 1 - FAINTEST).any(1)
            is_telling[(peaks > 0.5).argmax(0)] = True
            is_telling |= stirs
            for seed, part in zip(seeds, own, strict=True):
                seed |= {prefix + name: array for name, array in part.items()}
        listed = [name for each in sets for name in each.names]
        order, kept = [listed.index(name) for name in names], np.flatnonzero(is_telling)
        results = {name: array[kept] for name, array in _together(seeded, order).items()}
        return cls(samples, _together(probed, order), [seeds[index] for index in kept], results)


def _around(level: float, shape: Sequence[int], random: np.random.Generator) -> np.ndarray:
    """Uneven, so that no two keywords score alike."""
    return (level + random.integers(-16, 17, shape) / 16).astype(np.float32)


def _by_step(history: Arrays, keyword_set: KeywordSet, steps: int, prefix: str) -> Arrays:
    """A legacy graph scores only a frame's last step, and gives no ages."""
    scores = history["scores"].reshape(len(history["scores"]), -1, len(keyword_set.keywords))
    scores = np.pad(scores, [(0, 0), (steps - scores.shape[1], 0), (0, 0)])
    ages = history["ages"].reshape(scores.shape) if "ages" in history else np.full_like(scores, np.nan)
    state = {prefix + name: array for name, array in history.items() if name not in RESULTS}
    return state | {"scores": scores, "ages": ages}


def _together(parts: Sequence[Arrays], order: list[int]) -> Arrays:
    results = {name: np.concatenate([part[name] for part in parts], 2)[..., order] for name in RESULTS}
    return {name: array for part in parts for name, array in part.items()} | results


@dataclass(frozen=True)
class Checked:
    """What a graph that passed was given and gave."""

    inputs: np.ndarray
    probed: Arrays
    seeds: list[Arrays]
    seeded: Arrays
    errors: dict[str, float]  # as in `TOLERANCES`

    def reference_vectors(self, input_name: str) -> bytes:
        """As JSON: the first frames' input and results, the state after them, and each seed with its scores."""
        vectors = {
            "format_version": FORMAT_VERSION,
            input_name: self.inputs[:REFERENCE_FRAMES],
            **{name: self.probed[name][:REFERENCE_FRAMES] for name in RESULTS if name in self.probed},
            "final_state": self.final_state(),
            "seeded": [{"state": a, "scores": b} for a, b in zip(self.seeds, self.seeded["scores"], strict=True)],
        }
        return json.dumps(vectors, separators=(",", ":"), default=np.ndarray.tolist).encode() + b"\n"

    def final_state(self) -> Arrays:
        return {name: values[REFERENCE_FRAMES - 1] for name, values in self.probed.items() if name not in RESULTS}


def check(graph: bytes, expected: Expected, inputs: np.ndarray | None = None) -> Checked:
    """Run `graph` on the probe, or on these features of it."""
    session, inputs = open_session(graph), expected.samples if inputs is None else inputs
    probed, seeded = stepped(session, inputs), stepped(session, inputs[[0] * len(expected.seeds)], 0, expected.seeds)
    errors = dict.fromkeys(TOLERANCES, 0.0)

    def compare(kind: str, name: str, error: float) -> None:
        if not error <= TOLERANCES[kind]:
            raise ModelError(
                f"The exported graph's `{name}` differs from the detector's by {error:.3g}, where {TOLERANCES[kind]} "
                "is allowed, so nothing was written. If it is int8, try --float."
            )
        errors[kind] = max(errors[kind], float(error))

    for found, wanted in ((seeded, expected.seeded), (probed, expected.probed)):
        scores = found["scores"].reshape(len(wanted["scores"]), -1, wanted["scores"].shape[2])
        compare("scores", "scores", np.abs(logits(scores) - logits(wanted["scores"][:, -scores.shape[1] :])).max())
        for name in sorted((found.keys() & wanted.keys()) - set(RESULTS)):
            difference = np.abs(found[name] - wanted[name])
            if name.endswith(PATH_STATE):
                compare("paths", name, (difference / (1 - wanted[name].clip(max=0))).max())
            elif not name.endswith(UNSTEADY_STATE):
                compare("state", name, np.sqrt(np.square(difference).mean()))
    if (is_known := np.isfinite(ages := expected.seeded["ages"].ravel())).any():
        compare("ages", "ages", np.median(np.abs(seeded["ages"].ravel() - ages)[is_known]))
    return Checked(inputs, probed, expected.seeds, seeded, errors)
