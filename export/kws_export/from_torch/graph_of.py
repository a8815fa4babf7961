"""Tracing one PyTorch function as an ONNX graph, with its scans as Scan nodes."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import onnx
import torch
from onnx import compose, helper
from torch import Tensor, nn

from kws_export.passes.arithmetic import DOMAIN, OPSET
from kws_models.nn.stream import Step, Tensors


class _Scan(NamedTuple):
    step: Step
    inputs: list[tuple[list[int], torch.dtype]]  # of one step
    outputs: int
    sequences: int
    constants: int


class Tracer:
    def __init__(self) -> None:
        self._scans: list[_Scan] = []

    def scan(self, step: Step, state: Tensors, sequences: Tensors, constants: Tensors, like: Tensors) -> Tensors:
        """As `stream.scan`, but it leaves a node for `graph_of` to give its body."""
        parts = [*state, *(sequence[0] for sequence in sequences), *constants]
        inputs = [([getattr(getattr(n, "node", n), "hint", n) for n in part.shape], part.dtype) for part in parts]
        shapes = [*(part.shape for part in state), *((sequences[0].shape[0], *part.shape) for part in like)]
        self._scans.append(_Scan(step, inputs, len(shapes), len(sequences), len(constants)))
        return torch.onnx.ops.symbolic_multi_out(
            f"{DOMAIN}::Scan",
            [*state, *sequences, *constants],
            {"number": len(self._scans) - 1},
            dtypes=[torch.float32] * len(shapes),
            shapes=shapes,
            version=1,
        )

    def graph_of(
        self,
        owner: nn.Module,
        function: Callable,
        inputs: Mapping[str, Tensor],
        outputs: Sequence[str],
        free: Mapping[str, Sequence[str | None]] | None = None,
    ) -> onnx.ModelProto:
        """`function`, which uses `owner`'s weights. `free` names the dimensions of inputs that may have any size."""
        named = {name: dict(enumerate((free or {}).get(name, ()))) for name in inputs}
        dynamic = tuple({axis: torch.export.Dim.DYNAMIC for axis in axes if axes[axis]} for axes in named.values())
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Traced(owner, function).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                opset_version=OPSET,
                dynamic_shapes=(dynamic,) if free else None,
                verbose=False,
            )
        assert program
        model = program.model_proto
        # The exporter's notes hold stack traces, and with them the paths of whoever exported.
        graph = model.graph
        for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
            del part.metadata_props[:]
        del graph.value_info[:]
        for value in (*graph.input, *graph.output):
            for dimension, name in zip(
                value.type.tensor_type.shape.dim, (free or {}).get(value.name, ()), strict=False
            ):
                if name:
                    dimension.dim_param = name
        return model

    def give_bodies(self, owner: nn.Module, graph: onnx.GraphProto) -> None:
        """Make Scans of the nodes that `scan` left. A body reads its constants from the graph around it."""
        for node in graph.node:
            if (node.domain, node.op_type) != (DOMAIN, "Scan"):
                continue
            scan, prefix = self._scans[node.attribute[0].i], f"{node.name}/"
            inputs = {f"in{i}": torch.zeros(shape, dtype=kind) for i, (shape, kind) in enumerate(scan.inputs)}
            traced = self.graph_of(owner, scan.step, inputs, [f"out{index}" for index in range(scan.outputs)])
            body, own = compose.add_prefix_graph(traced.graph, prefix), len(inputs) - scan.constants
            outer = {value.name: name for value, name in zip(body.input[own:], node.input[own:], strict=True)}
            del body.input[own:]
            for inner in body.node:
                inner.input[:] = [outer.get(name, name) for name in inner.input]
            for value in (*body.input, *body.output):
                for dimension in value.type.tensor_type.shape.dim:
                    dimension.Clear()
            settings = {"body": body, "num_scan_inputs": scan.sequences}
            node.CopyFrom(helper.make_node("Scan", node.input[:own], node.output, node.name, **settings))


class _Traced(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable) -> None:
        super().__init__()
        self.owner, self._function = owner, [function]  # in a list, so that a module is not registered twice

    def forward(self, *inputs: Tensor) -> object:
        return self._function[0](*inputs)
