"""Checking that a graph, stepped a frame at a time, gives what PyTorch gives on the whole sequence."""

import numpy as np
import onnx
import torch

from kws_export.probe import probe_signal
from kws_models.network import Network
from kws_models.shape import STEPS_A_FRAME
from kws_models.step import FRAME_LENGTH, Stream
from kws_runtime.errors import ModelError
from kws_runtime.model_file import open_session
from kws_runtime.pronunciation import pronounce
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
    signal = probe_signal(frames * FRAME_LENGTH)

    stream = Stream(network).eval()
    inputs = {name: torch.from_numpy(table) for name, table in tables.inputs().items()}
    scores, encoding, _ = stream(torch.from_numpy(signal), inputs, stream.initial_state(len(sources)))
    expected = {"encoding": encoding.view(frames, STEPS_A_FRAME, -1).numpy(), "scores": scores.view(frames, -1).numpy()}

    for name, (graph, tolerance) in graphs.items():
        for output, stepped in _stepped(graph, tables, signal).items():
            error = np.sqrt(np.square(stepped - expected[output]).reshape(frames, -1).mean(1))
            if not error.max() <= tolerance:
                raise ModelError(
                    f"The {name} graph's {output} differ from PyTorch's by {error.max():.3g} at frame "
                    f"{error.argmax()}, where {tolerance} is allowed. Nothing was exported."
                )


def _stepped(graph: onnx.ModelProto, tables: Tables, signal: np.ndarray) -> dict[str, np.ndarray]:
    frame, scores = np.zeros(FRAME_LENGTH, np.float32), np.zeros(len(tables.ends), np.float32)
    stepper = Stepper(open_session(graph.SerializeToString(), tables.sizes()), tables.inputs(), frame, scores)
    outputs: dict[str, list[np.ndarray]] = {name: [] for name in stepper.outputs}
    for samples in signal.reshape(-1, FRAME_LENGTH):
        frame[:] = samples
        next(stepper.steps)()
        for name, value in stepper.outputs.items():
            outputs[name].append(value.copy())
    return {name: np.stack(values) for name, values in outputs.items()}
