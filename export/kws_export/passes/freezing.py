"""Freezing keyword tables into an open model, which leaves only samples and state as its inputs."""

from collections.abc import Sequence

import onnx

from kws_export.passes.metadata import SIDE_GRAPHS, describe
from kws_runtime.keywords.tables import Tables
from kws_runtime.model.file import ENROLLING_OUTPUTS, FORMAT_VERSION
from kws_runtime.model.protobuf import with_constants


def freeze(
    model: onnx.ModelProto, tables: Tables, keywords: Sequence[str], thresholds: Sequence[float]
) -> onnx.ModelProto:
    """A closed copy of `model`, with static shapes."""
    closed = onnx.load_from_string(with_constants(model.SerializeToString(), tables.inputs(), ENROLLING_OUTPUTS))
    graph, sizes = closed.graph, tables.sizes()
    for value in (*graph.input, *graph.output):
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_param:
                dimension.dim_value = sizes[dimension.dim_param]
    describe(closed, format_version=FORMAT_VERSION, **dict.fromkeys(SIDE_GRAPHS))
    describe(closed, keywords=list(keywords), thresholds=list(map(float, thresholds)))
    return closed
