"""Checking that a graph, stepped a frame at a time, gives what PyTorch gives on the whole sequence."""

import numpy as np
import onnx
import torch

from kws_export.probe import probe_signal
from kws_models.network import Network
from kws_models.step import Stream
from kws_runtime.errors import ModelError
from kws_runtime.model_file import open_session
from kws_runtime.pronunciation import pronounce
from kws_runtime.protobuf import with_constants
from kws_runtime.spelling import spell
from kws_runtime.stepper import Stepper
from kws_runtime.tables import START, Tables, chain_layout

FRAMES = 2000
PHRASES = ("read the tomato", "zorblat", "open the garden gate", "no")


@torch.no_grad()
def check_parity(network: Network, graphs: dict[str, tuple[onnx.ModelProto, float]], frames: int = FRAMES) -> None:
    """Each of `graphs` comes with the RMS error that it may have in any frame's encoding or score."""
    spelling, _, sources, ends = chain_layout([[spell(words) for words in pronounce(phrase)] for phrase in PHRASES])
    weights = np.ascontiguousarray(network.speller(torch.from_numpy(spelling))[0].numpy())
    # Generous allowances lift the scores of a signal that holds no speech into the range where errors show.
    lengths = np.diff([*np.flatnonzero(sources >= len(sources)), len(sources)])
    tables = Tables(weights, sources, (START + 0.4 * lengths).astype(np.float32), ends)
    signal = probe_signal(frames * network.shape.frame_length)

    stream = Stream(network).eval()
    inputs = {name: torch.from_numpy(table) for name, table in tables.inputs().items()}
    expected, _ = stream(torch.from_numpy(signal), inputs, stream.initial_state(len(sources)))

    for name, (graph, tolerance) in graphs.items():
        for output, stepped in _stepped(graph, tables, signal.reshape(frames, -1)).items():
            error = np.sqrt(np.square(stepped - expected[output].view(frames, -1).numpy()).mean(1))
            if not error.max() <= tolerance:
                raise ModelError(
                    f"The {name} graph's {output} differ from PyTorch's by {error.max():.3g} at frame "
                    f"{error.argmax()}, where {tolerance} is allowed. Nothing was exported."
                )


def _stepped(graph: onnx.ModelProto, tables: Tables, frames: np.ndarray) -> dict[str, np.ndarray]:
    frame, scores = np.zeros_like(frames[0]), np.zeros(len(tables.ends), np.float32)
    stepper = Stepper(
        open_session(with_constants(graph.SerializeToString(), tables.inputs()), tables.sizes()), frame, scores
    )
    outputs: dict[str, list[np.ndarray]] = {"encoding": [], "scores": []}
    for samples in frames:
        frame[:] = samples
        next(stepper.steps)()
        for name, values in outputs.items():
            values.append((stepper.outputs | {"scores": scores})[name].flatten())
    return {name: np.stack(values) for name, values in outputs.items()}
