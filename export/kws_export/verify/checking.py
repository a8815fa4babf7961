"""Checking an exported graph against the detector that it came from, and keeping the vectors for its users."""

import json
from dataclasses import dataclass

import numpy as np
import onnx

from kws_export.verify.probe import probe_frames
from kws_export.verify.running import Outputs, run
from kws_runtime.detector import Detector
from kws_runtime.errors import ModelError
from kws_runtime.model.file import FORMAT_VERSION

CHECKED_FRAMES, REFERENCE_FRAMES = 100, 12
# Several times what 8-bit rounding causes. The probe says no keyword, so its scores stay low: faults show in the state.
SCORE_TOLERANCE = 0.15  # in any one score
STATE_TOLERANCE = 0.25  # RMS, in any one state tensor


@dataclass(frozen=True)
class Expected:
    """The probe, the detector's scores on it, and the states that the closed graph goes through."""

    samples: np.ndarray
    outputs: Outputs

    @classmethod
    def of(cls, detector: Detector, closed: onnx.ModelProto) -> "Expected":
        model = detector.engines[0].model
        samples = probe_frames(CHECKED_FRAMES, model.frame_length)
        scores = detector.clone(model.sample_rate).scores(samples.ravel())
        return cls(samples, run(closed.SerializeToString(), samples) | {"scores": scores})


@dataclass(frozen=True)
class Checked:
    """What a graph that passed was given and gave."""

    inputs: np.ndarray
    outputs: Outputs
    score_error: float
    state_error: float

    def reference_vectors(self, input_name: str) -> bytes:
        """The first frames' input and scores, and the state after them, as JSON."""
        last = REFERENCE_FRAMES
        vectors = {
            "format_version": FORMAT_VERSION,
            input_name: self.inputs[:last].tolist(),
            "scores": self.outputs["scores"][:last].tolist(),
            "final_state": {name: value.tolist() for name, value in self.final_state().items()},
        }
        return json.dumps(vectors, separators=(",", ":")).encode() + b"\n"

    def final_state(self) -> dict[str, np.ndarray]:
        states = {name: values for name, values in self.outputs.items() if name != "scores"}
        return {name.removeprefix("next_"): values[REFERENCE_FRAMES - 1] for name, values in states.items()}


def check(graph: bytes, expected: Expected, features: np.ndarray | None = None) -> Checked:
    """Run `graph` on the probe, or on its `features` if the graph has no front end."""
    inputs = expected.samples if features is None else features
    outputs, errors = run(graph, inputs), {}
    for name, values in outputs.items():
        difference, is_scores = values - expected.outputs[name], name == "scores"
        errors[name] = float(np.abs(difference).max() if is_scores else np.sqrt(np.square(difference).mean()))
        if not errors[name] <= (tolerance := SCORE_TOLERANCE if is_scores else STATE_TOLERANCE):
            raise ModelError(
                f"The exported graph's `{name}` differs from the detector's by {errors[name]:.3g}, where {tolerance} "
                "is allowed, so nothing was written. If it is int8, try --float or other --calibration audio."
            )
    return Checked(inputs, outputs, errors.pop("scores"), max(errors.values(), default=0.0))
