"""From a detector's engines to one closed graph, in which whatever they have in common is computed once."""

from collections.abc import Hashable, Sequence

import numpy as np
import onnx
from onnx import helper

from kws_export.passes.freezing import freeze
from kws_export.passes.graphs import audio_input, constants_of, float_value, rebuilt, state_shapes
from kws_export.passes.metadata import describe
from kws_export.passes.tuning import untune
from kws_runtime.detector import Detector
from kws_runtime.errors import ModelError
from kws_runtime.keywords.loading import Engine

Tensor = tuple[int, str]  # a model's number, and a name in it


def closed_graph(detector: Detector) -> onnx.ModelProto:
    """In standard operators, with the detector's keywords in its order, and its thresholds."""
    if len({engine.model.frame_length for engine in detector.engines}) > 1:
        frames = dict.fromkeys(f"{e.model.path.name} takes {e.model.frame_length}" for e in detector.engines)
        raise ModelError(
            f"One graph needs one frame length, but {' and '.join(frames)} samples. Train, enrol or export the "
            "keyword files again from one model, or type the phrases for a --model with their frame."
        )
    models = [untune(_closed(engine)) for engine in detector.engines]
    names = [name for engine in detector.engines for name in engine.keywords]
    model = models[0] if len(models) == 1 else merge(models, [names.index(name) for name in detector.keywords])
    describe(model, keywords=list(detector.keywords), thresholds=detector.thresholds.tolist())
    return model


def _closed(engine: Engine) -> onnx.ModelProto:
    is_ort = engine.model.graph[4:8] == b"ORTM"
    model = None if is_ort else onnx.load_from_string(engine.model.graph)
    if model is None or any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        raise ModelError(
            f"{engine.model.path} is a finished {'.ort' if is_ort else 'int8 portable'} export, which cannot be "
            "converted again. Export from the phrases or files that it was made from."
        )
    return freeze(model, engine.tables, engine.keywords, engine.thresholds) if engine.tables else model


def merge(models: Sequence[onnx.ModelProto], order: Sequence[int]) -> onnx.ModelProto:
    """One graph whose scores are those of `models`, end to end and then in `order`."""
    names = _shared_names(models)
    nodes, states = {}, {}
    constants: dict[str, np.ndarray] = {}
    for index, model in enumerate(models):
        constants |= {names[index, name]: array for name, array in constants_of(model).items()}
        for node in (node for node in model.graph.node if node.op_type != "Identity"):
            inputs, outputs = ([names[index, name] for name in side] for side in (node.input, node.output))
            renamed = helper.make_node(node.op_type, inputs, outputs)
            renamed.attribute.extend(node.attribute)
            nodes[tuple(renamed.output)] = renamed
        for name, shape in state_shapes(model).items():
            states[names[index, name]] = (shape, names[index, f"next_{name}"])
    endings = [
        helper.make_node("Concat", [names[index, "scores"] for index in range(len(models))], ["unordered"], axis=0),
        helper.make_node("Gather", ["unordered", "order"], ["scores"]),
        *(helper.make_node("Identity", [following], [f"next_{name}"]) for name, (_, following) in states.items()),
    ]
    merged = rebuilt(
        models[0],
        [*nodes.values(), *endings],
        constants | {"order": np.array(order, np.int64)},
        [audio_input(models[0]), *(float_value(name, shape) for name, (shape, _) in states.items())],
        [float_value("scores", [len(order)]), *(float_value(f"next_{name}", s) for name, (s, _) in states.items())],
    )
    describe(merged, cell=None, parameters=None)
    return merged


def _shared_names(models: Sequence[onnx.ModelProto]) -> dict[Tensor, str]:
    """A name for each tensor, the same for those that are equal on any audio.

    All state starts as zeros, so states of one shape are taken to be equal until their updates prove to differ.
    """
    kinds: dict[Tensor, Hashable] = {
        (index, name): shape for index, model in enumerate(models) for name, shape in state_shapes(model).items()
    }
    while True:
        names = _named_by_value(models, kinds)
        finer = {(index, name): (kind, names[index, f"next_{name}"]) for (index, name), kind in kinds.items()}
        if len(set(finer.values())) == len(set(kinds.values())):
            return names
        kinds = dict(finer)


def _named_by_value(models: Sequence[onnx.ModelProto], state_kinds: dict[Tensor, Hashable]) -> dict[Tensor, str]:
    names: dict[Tensor, str] = {}
    first_names: dict[Hashable, str] = {}

    def assign(index: int, name: str, value: Hashable) -> None:
        names[index, name] = first_names.setdefault(value, f"m{index}_{name}") if name else ""

    for (index, name), kind in state_kinds.items():
        assign(index, name, ("state", kind))
    for index, model in enumerate(models):
        names[index, "samples"], names[index, ""] = "samples", ""
        for name, array in constants_of(model).items():
            assign(index, name, (array.dtype.str, array.shape, array.tobytes()))
        for node in model.graph.node:
            if node.op_type == "Identity":  # from an earlier merge
                names[index, node.output[0]] = names[index, node.input[0]]
                continue
            settings = tuple(item.SerializeToString() for item in node.attribute)
            call = (node.op_type, settings, tuple(names[index, name] for name in node.input), len(node.output))
            for position, name in enumerate(node.output):
                assign(index, name, (call, position))
    return names
