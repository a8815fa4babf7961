"""The `portable` target: standard operators and static shapes, for any runtime or vendor's compiler."""

import json

import onnx

from kws_export.passes.arithmetic import FLOAT_LINEAR
from kws_export.passes.bodies import QDQ_LINEAR
from kws_export.passes.features import features, front_end_of, without_front_end
from kws_export.passes.metadata import serialised
from kws_export.passes.unrolling import unroll
from kws_export.targets import Built, Job
from kws_export.targets.onnx_file import beside
from kws_export.verify.checking import check
from kws_runtime.errors import ModelError

IR_VERSION = 8  # the oldest that has opset 18


def build(job: Job) -> Built:
    graph, inputs, files = job.graph, job.expected.samples, {}
    if job.features:
        # The check's features come from the parameters that are written down, which checks those too.
        graph, front_end = without_front_end(graph), front_end_of(graph)
        inputs, files[beside(job.output, "features.json")] = features(front_end, inputs), json.dumps(front_end).encode()
        if any(value.name == "samples" for value in graph.graph.input):
            raise ModelError("These keywords do not share one log-mel front end. Export them one by one.")
    graph = unroll(graph, "qdq", QDQ_LINEAR) if job.int8 else unroll(graph, "float", FLOAT_LINEAR)
    graph.ir_version = IR_VERSION
    onnx.checker.check_model(graph)
    content = serialised(graph)
    checked = check(content, job.expected, inputs)
    files[beside(job.output, "reference.json")] = checked.reference_vectors("features" if job.features else "samples")
    return Built({job.output: content} | files, graph, len(content), checked)
