"""Parting a graph from its log-mel front end, for chips that compute features themselves."""

import json
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from kws_export.passes.graphs import constants_of, float_value, metadata_of, rebuilt

FORMULA = (
    "features[w] = ln(1 + filters @ abs(rfft(window * x[w * hop : w * hop + len(window)])) ** 2), where x is the "
    "samples, from -1 to 1, after len(window) - hop zeros. The DFT has len(window) points and is not scaled. "
    "A frame is windows_a_frame rows."
)


def front_end_of(model: onnx.ModelProto) -> dict[str, Any]:
    """`FORMULA` and its parameters."""
    metadata = metadata_of(model)
    numbers = {name: int(metadata[name]) for name in ("format_version", "sample_rate")}
    parameters = json.loads(metadata["front_end"])
    windows = int(metadata["frame_length"]) // parameters["hop"]
    return numbers | {"formula": FORMULA, "windows_a_frame": windows} | parameters


def features(front_end: dict[str, Any], frames: np.ndarray) -> np.ndarray:
    """`FORMULA`, from (frames, samples) to (frames, windows, mels)."""
    window, hop, filters = np.array(front_end["window"]), front_end["hop"], np.array(front_end["filters"])
    signal = np.pad(frames.ravel(), (len(window) - hop, 0))
    power = np.abs(np.fft.rfft(sliding_window_view(signal, len(window))[::hop] * window)) ** 2
    return np.log1p(power @ filters.T).astype(np.float32).reshape(len(frames), -1, len(filters))


def without_front_end(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph with its tensor `features` as an input, and without whatever served only to make that."""
    front_end = front_end_of(model)
    inputs = [float_value("features", (front_end["windows_a_frame"], len(front_end["filters"]))), *model.graph.input]
    nodes = (node for node in model.graph.node if "features" not in node.output)
    return rebuilt(model, nodes, constants_of(model.graph), inputs)
