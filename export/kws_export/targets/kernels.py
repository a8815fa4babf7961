"""Which nodes of a lowered graph the kernels in `c/kernels.c` take over, with their constants laid out for them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from kws_export.passes.graphs import attributes_of

TILE = 4
SPARSE = 0.25  # with a smaller share of weights that are not zero, it is quicker and smaller to list them
# The kernels know no other values of these attributes.
PLAIN = {"alpha": 1, "beta": 1, "transA": 0, "group": 1, "dilations": 1, "pads": 0, "auto_pad": b"NOTSET"}


class Kernel(NamedTuple):
    """A call of `function(source, the node's output, *arguments)`."""

    function: str
    source: str
    arguments: tuple[int | float | np.ndarray, ...]


def kernel_for(
    node: onnx.NodeProto, constants: Mapping[str, np.ndarray], shapes: Mapping[str, tuple[int, ...]]
) -> Kernel | None:
    variables, attributes = [name for name in node.input if name not in constants], attributes_of(node)
    if len(variables) != 1 or any(
        np.any(np.array(attributes.get(key, plain)) != plain) for key, plain in PLAIN.items()
    ):
        return None
    source, given = variables[0], [constants[name] for name in node.input if name in constants]
    # Where each element of the input and the output lies.
    x, y = (
        np.arange(math.prod(shapes[name]), dtype=np.int32).reshape(shapes[name]) for name in (source, node.output[0])
    )
    match node.op_type, node.input[:].index(source), given:
        case "QuantizeLinear", 0, [step, zero] if step.size == 1 and zero.dtype == np.uint8:
            return Kernel("quantise", source, (x.size, step.item(), zero.item()))
        case "MatMulInteger", 0, [weights] if weights.ndim == 2 and not any(size % TILE for size in weights.shape):
            depth, width = weights.shape
            tiled = weights.reshape(-1, TILE, width // TILE, TILE).transpose(2, 0, 3, 1)
            return Kernel("matmul_int8", source, (x.size // depth, depth, width, tiled))
        case "MatMul" | "Gemm", 0, [weights, *bias] if weights.ndim == 2 and all(each.ndim < 2 for each in bias):
            return _matmul(source, x, y, weights.T if attributes.get("transB") else weights, *bias)
        case "MatMul", 1, [weights] if weights.ndim == 2 and x.ndim > 1:
            return _matmul(source, x.swapaxes(-1, -2), y.swapaxes(-1, -2), weights.T)
        case "Conv", 0, [weights, *bias] if weights.ndim == 4:
            down, across = attributes.get("strides", (1, 1))
            windows = sliding_window_view(x, (1, *weights.shape[1:]))[:, :, ::down, ::across]
            return _matmul(source, windows, np.moveaxis(y, 1, -1), weights.reshape(len(weights), -1).T, *bias)
    return None


def _matmul(source: str, x: np.ndarray, y: np.ndarray, weights: np.ndarray, bias: object = 0) -> Kernel | None:
    """`x` and `y` hold the places of each position's inputs and outputs. `weights` are (depth, channels)."""
    (depth, channels), run = weights.shape, np.atleast_2d(y).shape[-2]  # positions in a run are evenly spaced
    x, y = x.reshape(-1, run, depth), y.reshape(-1, run, channels)
    sources, targets, taps = x[..., 0], y[..., 0], x[0, 0] - x[0, 0, 0]
    of_channels = channels, int(y[0, 0, 1 % channels] - y[0, 0, 0]), np.full(channels, bias, np.float32)
    if 0 < np.count_nonzero(weights) < SPARSE * weights.size:
        (columns, rows), ends = weights.T.nonzero(), np.count_nonzero(weights, 0).cumsum(dtype=np.int32)
        arguments = sources.size, sources, targets, *of_channels, ends, taps[rows], weights[rows, columns]
        return Kernel("matmul_sparse", source, arguments)
    if min(run, channels) < TILE:
        return None
    firsts = np.arange(0, run, TILE).clip(max=run - TILE)  # the last tile may overlap the one before
    tiles = len(x) * len(firsts), sources[:, firsts], targets[:, firsts]
    gaps = int(sources[0, 1] - sources[0, 0]), int(targets[0, 1] - targets[0, 0])
    return Kernel("matmul_float", source, (*tiles, *of_channels, *gaps, depth, taps, weights))
