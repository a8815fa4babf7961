"""From a PyTorch network to an open model's float graph, with the side graphs and metadata that describe it."""

import base64
import logging
import warnings
from collections.abc import Callable, Sequence

import onnx
import torch
from torch import Tensor, nn

from kws_export.from_torch.native_gru import with_native_grus
from kws_export.passes.metadata import describe
from kws_models.nn.frontend import SAMPLE_RATE
from kws_models.nn.network import Network
from kws_models.nn.step import Stream
from kws_models.nn.units import PHONE_HEADS
from kws_runtime.errors import ModelError
from kws_runtime.keywords.tables import TABLES
from kws_runtime.model.file import ENROLLING_OUTPUTS, OPEN_FORMAT_VERSION

OPSET = 18
OUTPUTS = ("scores", *ENROLLING_OUTPUTS)
# The dimensions that depend on the keywords, as `kws_runtime.keywords.tables` names them. None is one that does not.
DIMENSIONS: dict[str, tuple[str | None, ...]] = {
    "weights": (None, "columns"),
    "sources": ("states",),
    "ends": ("keywords", "variants"),
    "cutoffs": ("keywords", "variants"),
    "paths": ("states",),
    "next_paths": ("states",),
    "peaks": ("states",),
    "scores": ("keywords",),
}


def trace(network: Network) -> onnx.ModelProto:
    shape = network.shape
    if shape.bidirectional:
        raise ModelError(
            "A bidirectional model cannot stream: its backward half starts from the end of the audio, which a "
            "microphone has not heard yet. Use it as an aligner or a teacher, or set bidirectional = false."
        )
    stream, states = Stream(with_native_grus(network)).eval(), 11
    state = stream.initial_state(states)
    ends = torch.ones(3, 2).long()
    tables = (torch.zeros(shape.embedding, 2 * states), torch.arange(states), ends, ends.float())

    def step(samples: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip([*TABLES, *state], rest, strict=True))
        outputs, following = stream(samples, given, {name: given[name] for name in state})
        return *(outputs[name] for name in OUTPUTS), *following.values()

    inputs = dict(zip(["samples", *TABLES], [torch.zeros(shape.frame_length), *tables], strict=True)) | state
    model = _export(stream, step, inputs, [*OUTPUTS, *(f"next_{name}" for name in state)])
    # No operator depends on the tables' sizes, so naming them is all that it takes to free them.
    for value in (*model.graph.input, *model.graph.output):
        for dimension, name in zip(value.type.tensor_type.shape.dim, DIMENSIONS.get(value.name, ()), strict=False):
            if name:
                dimension.dim_param = name

    def recognise(encoding: Tensor) -> Tensor:
        return network.phone_head(encoding)[:, -PHONE_HEADS[-1] :].log_softmax(1)

    spelling, encoding = torch.zeros(states, 3).long(), torch.zeros(states, shape.hidden)
    side_graphs = {
        "speller": _export(network.speller, network.speller, {"spelling": spelling}, ["weights", "allowances"], True),
        "recogniser": _export(network.phone_head, recognise, {"encoding": encoding}, ["phones"], True),
    }
    describe(
        model,
        format_version=OPEN_FORMAT_VERSION,
        keywords=[],
        thresholds=[],
        sample_rate=SAMPLE_RATE,
        frame_length=shape.frame_length,
        cell=shape.cell,
        parameters=network.stepped_parameters(),
        **{name: base64.b64encode(graph.SerializeToString()).decode() for name, graph in side_graphs.items()},
    )
    return model


class _Traced(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable) -> None:
        super().__init__()
        self.owner, self._function = owner, [function]  # in a list, so that a module is not registered twice

    def forward(self, *inputs: Tensor) -> object:
        return self._function[0](*inputs)


def _export(
    owner: nn.Module, function: Callable, inputs: dict[str, Tensor], outputs: Sequence[str], any_rows: bool = False
) -> onnx.ModelProto:
    """`function`, which uses `owner`'s weights, as a graph."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Traced(owner, function).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamic_shapes=(({0: "rows"},),) if any_rows else None,
            verbose=False,
        )
    assert program
    model = program.model_proto
    # The exporter's notes hold stack traces, and with them the paths of whoever exported.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]
    return model
