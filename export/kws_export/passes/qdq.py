"""Calibrated int8 as QuantizeLinear and DequantizeLinear pairs, the form that NPU compilers read."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from kws_export.passes.graphs import audio_input, constants_of, state_shapes
from kws_export.passes.tuning import INT8_PRODUCT, LARGEST_WEIGHT, tune
from kws_export.verify.running import run


def quantise(model: onnx.ModelProto, recordings: Iterable[np.ndarray]) -> onnx.ModelProto:
    """The convolutions and large products in int8, with ranges from `recordings`, each of them frames of input.

    The front end spans too wide a range for eight bits, and the keyword recurrence adds up small costs: both stay
    in float.
    """
    pairs = zip(model.graph.node, tune(model).graph.node, strict=True)
    chosen = [node for node, tuned in pairs if tuned.op_type in ("Conv", INT8_PRODUCT)]
    constants = constants_of(model)
    # On the grid that the detector's weights already lie on, so that they are not rounded twice.
    grids = {node.input[1]: _grid(constants[node.input[1]]) for node in chosen}
    with TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        logging.disable(logging.WARNING)  # it advises on the root logger
        try:
            quantize_static(
                source,
                result,
                _Feeds(model, recordings),
                op_types_to_quantize=["Conv", "Gemm"],
                nodes_to_quantize=[node.name for node in chosen],
                per_channel=True,
                activation_type=QuantType.QInt8,
                weight_type=QuantType.QInt8,
                extra_options={"TensorQuantOverrides": grids},
            )
        finally:
            logging.disable(logging.NOTSET)
        quantised = onnx.load(result)
    for field in ("opset_import", "metadata_props"):
        quantised.ClearField(field)
        getattr(quantised, field).extend(getattr(model, field))
    return quantised


def _grid(weights: np.ndarray) -> list[dict]:
    scales = np.maximum(np.abs(weights).reshape(len(weights), -1).max(1), 1e-6) / np.float32(LARGEST_WEIGHT)
    return [{"axis": 0, "scale": np.array(scale), "zero_point": np.array(0, np.int8)} for scale in scales]


class _Feeds(CalibrationDataReader):
    """Each frame with the state that the float graph had reached by then."""

    def __init__(self, model: onnx.ModelProto, recordings: Iterable[np.ndarray]) -> None:
        self._feeds = self._all(model, recordings)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)

    @staticmethod
    def _all(model: onnx.ModelProto, recordings: Iterable[np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
        graph, audio, states = model.SerializeToString(), audio_input(model).name, state_shapes(model)
        for frames in recordings:
            outputs = run(graph, frames)
            for index, frame in enumerate(frames[1:]):
                yield {audio: frame} | {name: outputs[f"next_{name}"][index] for name in states}
