"""Closed graphs of formats 1 and 2. They do not describe themselves, so here alone parts are found by operator."""

import numpy as np
import onnx
from onnx import helper, parser

from kws_export.passes.arithmetic import DOMAIN, FEWEST_INT8_WEIGHTS, LARGEST_WEIGHT, input_grid
from kws_export.passes.graphs import attributes_of, constants_of, float_value, rebuilt, renamed
from kws_export.passes.metadata import describe
from kws_export.verify.probe import probe_frames
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.legacy.scoring import OTHERS_REST_STEPS, PATIENCE_STEPS, REST_STEPS
from kws_runtime.model.file import FORMAT_VERSION, load_model
from kws_runtime.model.protobuf import edited
from kws_runtime.model.session import open_session
from kws_runtime.stepper import Stepper
from kws_runtime.steps import STEP_LENGTH
from kws_runtime.trigger import END_LAG, OVERLAP

RANGING_STEPS = 2000
# A frame's scores become those of its last step. Their ages make today's trigger rest as the old one did: a new
# phrase seems to have begun just too early to follow a recent event, and a keyword's own goes on growing older.
BY_STEP = """by_step () => () {
    scores = Concat <axis = 0> (earlier_steps, frame_scores)
    frame_ages = Add(since_crossing, first_age)
    ages = Concat <axis = 0> (earlier_steps, frame_ages)
    is_high = Greater(frame_scores, thresholds)
    is_recent = Less(since_crossing, rest)
    resting = Where(is_recent, since_crossing, never)
    is_resting = Greater(resting, never)
    later = Add(since_crossing, frame_steps)
    unless_high = Where(is_resting, later, never)
    next_since_crossing = Where(is_high, later, unless_high)
}"""


def upgraded(model: onnx.ModelProto, keyword_set: KeywordSet, by_step: bool) -> onnx.ModelProto:
    """With today's operators and `features`; and if `by_step`, with today's outputs."""
    model = _with_operators(model, keyword_set)
    names = {next(node.output[0] for node in model.graph.node if node.op_type == "Log"): "features"}
    names |= {"scores": "frame_scores"} if by_step else {}
    model.graph.CopyFrom(renamed(model.graph, lambda name: names.get(name, name)))
    # The front end has not changed since, and export's check fails if it does.
    describe(model, front_end=load_model("tiny").metadata["front_end"], speller=None, recogniser=None)
    return _by_step(model, keyword_set) if by_step else model


def patience(keyword_set: KeywordSet) -> int:
    """The old trigger's, in steps: it waited whole frames."""
    return PATIENCE_STEPS - PATIENCE_STEPS % keyword_set.steps_a_call


def _by_step(model: onnx.ModelProto, keyword_set: KeywordSet) -> onnx.ModelProto:
    steps, count, graph = keyword_set.steps_a_call, len(keyword_set.keywords), model.graph
    values = {
        "earlier_steps": [0] * (steps - 1) * count,
        "thresholds": [keyword.threshold for keyword in keyword_set.keywords],
        "first_age": OTHERS_REST_STEPS + patience(keyword_set) + END_LAG + OVERLAP + 1,
        **{"rest": REST_STEPS - steps, "frame_steps": steps, "never": 0},
    }
    outputs = [float_value(name, [steps * count]) for name in ("scores", "ages")]
    outputs += [value for value in graph.output if value.name != "frame_scores"]
    describe(model, format_version=FORMAT_VERSION, step_length=STEP_LENGTH)
    return rebuilt(
        model,
        [*graph.node, *parser.parse_graph(BY_STEP).node],
        constants_of(graph) | {name: np.array(value, np.float32) for name, value in values.items()},
        [*graph.input, float_value("since_crossing", [count])],
        [*outputs, float_value("next_since_crossing", [count])],
    )


def _with_operators(model: onnx.ModelProto, keyword_set: KeywordSet) -> onnx.ModelProto:
    """Learned matrices were stored in float and transposed, or in int8 with no grid for their inputs."""
    constants, nodes = constants_of(model.graph), list(model.graph.node)
    before = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Reshape"}
    after = {node.input[0]: node for node in nodes if node.op_type == "Reshape"}
    made_from = {node.output[0]: node.input for node in nodes}

    def stored(name: str, *arrays: np.ndarray) -> list[str]:
        constants.update(added := {f"{name}.{index}": array for index, array in enumerate(arrays)})
        return list(added)

    def matrix(name: str) -> list[str]:
        if name in constants:
            return stored(name, *_rounded(constants[name]))
        return [made_from[made_from[name][0]][0], made_from[name][1]]  # of a Cast, and then a Mul

    operators = []
    for node in nodes:
        x, *given = node.input
        if node.op_type == "GRU":
            inputs = [before[x], before[given[4]], *matrix(given[0]), *matrix(given[1]), given[2]]
            outputs = [after[name].output.pop() for name in node.output]  # which leaves those Reshapes unused
            new = helper.make_node("Gru", inputs, outputs, hidden_size=attributes_of(node)["hidden_size"])
        elif node.op_type == "DynamicQuantizeMatMul":
            bias = given[3:] or stored(given[1], 0 * constants[given[1]])
            new = helper.make_node("Linear", [x, *given[:2], *bias], node.output)
        elif attributes_of(node).get("transB") and np.size(constants.get(given[0], 0)) >= FEWEST_INT8_WEIGHTS:
            rows, scales = _rounded(constants[given[0]])
            inputs = [x, *stored(given[0], rows.T, scales.ravel(), 0 * scales.ravel())]
            new = helper.make_node("Linear", [*inputs[:3], *(given[1:] or inputs[3:])], node.output)
        else:
            continue
        node.CopyFrom(new)
        node.domain = DOMAIN
        operators.append(node)
    ranges = _ranges(keyword_set, {node.input[0] for node in operators})
    for node in operators:
        node.input.extend(stored(f"{node.input[0]}.grid", *input_grid(*ranges[node.input[0]])))
    return rebuilt(model, nodes, constants)


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(np.abs(weights).max(-1, keepdims=True), 1e-12) / np.float32(LARGEST_WEIGHT)
    return np.round(weights / scales).astype(np.int8), scales


def _ranges(keyword_set: KeywordSet, names: set[str]) -> dict[str, tuple[float, float]]:
    """The lowest and highest value of each of these matrices, on the probe."""
    shapes = {node.name: node.shape for node in keyword_set.session.get_inputs()}
    session = open_session(edited(keyword_set.model.graph, {}, {}, dict.fromkeys(names - set(shapes), (None, None))))
    cold = session.run(None, {name: np.zeros(shape, np.float32) for name, shape in shapes.items()})
    outputs = {node.name: array for node, array in zip(session.get_outputs(), cold, strict=True) if node.name in names}
    audio = np.zeros((1, *shapes["samples"]), np.float32)
    stepper, seen = Stepper(session, audio, {name: array[None] for name, array in outputs.items()}), []
    for frame in probe_frames(RANGING_STEPS // keyword_set.steps_a_call, audio.size):
        audio[0] = frame
        stepper.run(1)
        seen.append({name: (array.min(), array.max()) for name, array in (outputs | stepper.state).items()})
    return {name: (min(each[name][0] for each in seen), max(each[name][1] for each in seen)) for name in names}
