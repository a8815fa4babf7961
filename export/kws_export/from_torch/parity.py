"""Checking that a graph, stepped a frame at a time, gives what PyTorch gives on the whole sequence."""

from typing import NamedTuple

import numpy as np
import onnx
import torch
from numpy.lib.stride_tricks import sliding_window_view

from kws_export.verify.probe import probe_signal
from kws_models.nn.network import Network
from kws_models.nn.step import Stream
from kws_runtime.errors import ModelError
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.tables import START, Tables, chain_layout
from kws_runtime.keywords.tokens import spell
from kws_runtime.model.file import open_session
from kws_runtime.model.protobuf import with_constants
from kws_runtime.stepper import Stepper

FRAMES = 2000
PHRASES = ("read the tomato", "zorblat", "open the garden gate", "no")


class Tolerance(NamedTuple):
    """The RMS error allowed. An encoding's values have an RMS of 1."""

    encoding: float  # in any frame
    scores: float
    scored_frames: int = 1  # in any stretch of this many


FLOAT = Tolerance(5e-3, 5e-3)
# A score near one half is so steep that rounding alone can move it most of the way to 0 or 1 for a frame.
INT8 = Tolerance(0.35, 0.2, scored_frames=50)


@torch.no_grad()
def check_parity(network: Network, graphs: dict[str, tuple[onnx.ModelProto, Tolerance]], frames: int = FRAMES) -> None:
    spelt = [[spell(words) for words in pronounce(phrase)] for phrase in PHRASES]
    spelling, firsts, chains, sources, ends = chain_layout(spelt)
    weights = np.ascontiguousarray(network.speller(torch.from_numpy(spelling))[0].numpy())
    # Generous allowances lift the scores of a signal that holds no speech into the range where errors show.
    lengths = 1 + ends - firsts[chains]
    tables = Tables(weights, sources, ends, (START - 0.4 * lengths).astype(np.float32))
    signal = probe_signal(frames * network.shape.frame_length)

    stream = Stream(network).eval()
    inputs = {name: torch.from_numpy(table) for name, table in tables.inputs().items()}
    expected, _ = stream(torch.from_numpy(signal), inputs, stream.initial_state(len(sources)))

    for name, (graph, tolerance) in graphs.items():
        for output, stepped in _stepped(graph, tables, signal.reshape(frames, -1)).items():
            squares = np.square(stepped - expected[output].view(frames, -1).numpy()).mean(1)
            stretch = min(tolerance.scored_frames, frames) if output == "scores" else 1
            error, allowed = np.sqrt(sliding_window_view(squares, stretch).mean(1)), getattr(tolerance, output)
            if not error.max() <= allowed:
                raise ModelError(
                    f"The {name} graph's {output} differ from PyTorch's by {error.max():.3g} at frame "
                    f"{error.argmax()}, where {allowed} is allowed. Nothing was exported."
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
