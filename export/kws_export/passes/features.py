"""Parting a graph from its log-mel front end, for chips that compute features themselves."""

from dataclasses import asdict, dataclass

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from kws_export.passes.graphs import (
    all_shapes,
    audio_input,
    constants_of,
    copied,
    float_value,
    needed_for,
    rebuilt,
    shape_of,
)
from kws_runtime.errors import ModelError
from kws_runtime.model.file import FORMAT_VERSION

FORMULA = (
    "features[w] = ln(1 + filters @ abs(rfft(window * x[w * hop : w * hop + len(window)])) ** 2), where x is the "
    "samples, from -1 to 1, after len(window) - hop zeros. The DFT has len(window) points and is not scaled. "
    "A frame is windows_a_frame rows."
)


@dataclass(frozen=True)
class FrontEnd:
    """The front end in textbook terms, read back from the graph's constants."""

    hop: int
    windows_a_frame: int
    window: np.ndarray
    filters: np.ndarray  # (mels, bins)

    @classmethod
    def of(cls, model: onnx.ModelProto) -> "FrontEnd":
        constants, nodes = constants_of(model), _front_end_nodes(model)
        positions, window, filters = (
            next(constants[node.input[1]] for node in nodes if node.op_type == kind and node.input[1] in constants)
            for kind in ("Gather", "Mul", "Gemm")
        )
        # The graph keeps windows and spectra in the order of a two-factor DFT: see kws_models.nn.frontend.
        (rows, columns), length = window.shape, window.size
        bins = np.arange(length // 2 + 1)
        stored = np.where(bins % columns <= columns // 2, bins, length - bins)
        by_bin = filters.reshape(rows, -1, filters.shape[1])[stored % rows, stored % columns]
        windows = positions.size // length
        hop = shape_of(audio_input(model))[0] // windows
        return cls(hop, windows, window.ravel()[np.argsort(positions[:length])], by_bin.T)

    def features(self, frames: np.ndarray) -> np.ndarray:
        """`FORMULA`, from (frames, samples) to (frames, windows, mels)."""
        signal = np.pad(frames.ravel(), (len(self.window) - self.hop, 0))
        power = np.abs(np.fft.rfft(sliding_window_view(signal, len(self.window))[:: self.hop] * self.window)) ** 2
        return np.log1p(power @ self.filters.T).astype(np.float32).reshape(len(frames), self.windows_a_frame, -1)

    def parameters(self, sample_rate: int) -> dict[str, object]:
        fields = {name: np.asarray(value).tolist() for name, value in asdict(self).items()}
        return {"format_version": FORMAT_VERSION, "formula": FORMULA, "sample_rate": sample_rate, **fields}


def without_front_end(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph with the input `features` in place of `samples` and the front end's state."""
    front_end = _front_end_nodes(model)
    features, read = front_end[-1].output[0], {name for node in front_end for name in node.input}
    graph = copied(model).graph
    for node in graph.node:
        node.input[:] = ["features" if name == features else name for name in node.input]
    inputs = [float_value("features", all_shapes(model)[features]), *(v for v in graph.input if v.name not in read)]
    outputs = [value for value in graph.output if value.name.removeprefix("next_") not in read]
    return rebuilt(model, graph.node, constants_of(model), inputs, outputs)


def _front_end_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Up to the logarithm that has no other logarithm before it."""
    logarithms = [needed_for(model.graph.node, node.output) for node in model.graph.node if node.op_type == "Log"]
    front_ends = [nodes for nodes in logarithms if sum(node.op_type == "Log" for node in nodes) == 1]
    if len(front_ends) != 1:
        raise ModelError("These keywords do not share one log-mel front end. Export them one by one.")
    return front_ends[0]
