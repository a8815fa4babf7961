"""Closing a model over a keyword set, which leaves only samples and state as its inputs."""

import onnx

from kws_export.passes.metadata import describe
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.model.file import SIDE_GRAPHS
from kws_runtime.model.protobuf import edited
from kws_runtime.steps import STEP_LENGTH


def freeze(keyword_set: KeywordSet, steps: int = 1) -> onnx.ModelProto:
    """With static shapes, for this many steps a call. It keeps its stages, so it can be read back as the same set."""
    tables = keyword_set.tables
    assert tables
    outputs = dict.fromkeys(("scores", "ages"), (steps * len(keyword_set.keywords),))
    graph = edited(keyword_set.model.graph, tables.inputs(), {"samples": [steps * STEP_LENGTH]}, outputs)
    closed, states = onnx.load_from_string(graph), len(tables.sources)
    for value in (*closed.graph.input, *closed.graph.output):
        if value.name.removeprefix("next_") in keyword_set.model.field("stages")["scorer"]["state"]:
            value.type.tensor_type.shape.dim[1].dim_value = states
    closed.graph.input.sort(key=lambda value: value.name != "samples")
    closed.graph.output.sort(key=lambda value: value.name not in outputs)
    describe(closed, frame_length=steps * STEP_LENGTH, **keyword_set.description(), **dict.fromkeys(SIDE_GRAPHS))
    return closed
