"""From a PyTorch network to an open model: its stages in one graph, and the metadata that describes it."""

import base64
from hashlib import sha256

import onnx
import torch
from onnx import compose, helper
from torch import Tensor

from kws_export.from_torch.graph_of import Tracer
from kws_export.from_torch.operators import with_operators
from kws_export.passes.arithmetic import with_arithmetic
from kws_export.passes.metadata import describe
from kws_export.verify.probe import probe_signal
from kws_models.nn.acoustic import States
from kws_models.nn.frontend import MELS, LogMel, front_end_parameters
from kws_models.nn.network import Network
from kws_models.nn.stream import Stream
from kws_models.nn.units import SILENCE_UNIT
from kws_runtime.errors import ModelError
from kws_runtime.keywords.tables import TABLES
from kws_runtime.model.file import FORMAT_VERSION
from kws_runtime.steps import SAMPLE_RATE, STEP_LENGTH

IR_VERSION = 10
RANGING_STEPS = 2000
# What each stage reads and makes, beside its state.
STAGES = {
    "front_end": (["samples"], ["features"]),
    "acoustic_model": (["features"], ["encoding", "embedding"]),
    "scorer": (["embedding", *TABLES], ["margins", "scores", "ages"]),
}
# The dimensions that depend on the call or on the keywords.
FREE: dict[str, tuple[str | None, ...]] = {
    **{"samples": ("length",), "features": ("windows",), "embedding": ("steps",), "weights": (None, "columns")},
    **dict.fromkeys(("sources", "credits", "ceilings", "debt_rates"), ("states",)),
    **dict.fromkeys(("ends", "cutoffs"), ("keywords", "variants")),
    **dict.fromkeys(("paths", "next_paths", "path_ages", "next_path_ages"), (None, "states")),
    **dict.fromkeys(("scores", "ages"), ("results",)),
}


def trace(network: Network) -> onnx.ModelProto:
    config = network.config
    if config.bidirectional:
        raise ModelError(
            "A bidirectional model cannot stream: its backward half starts from the end of the audio, which a "
            "microphone has not heard yet. Use it as an aligner or a teacher, or set bidirectional = false."
        )
    tracer, log_mel, steps, states = Tracer(), LogMel(), 5, 11
    features, _ = log_mel(torch.from_numpy(probe_signal(RANGING_STEPS * STEP_LENGTH)), log_mel.initial_state())
    stream = Stream(with_operators(network, features.view(20, -1, MELS), tracer.scan), tracer.scan).eval()
    examples = {
        "samples": torch.zeros(steps * STEP_LENGTH),
        "features": torch.zeros(2 * steps, MELS),
        "embedding": torch.zeros(steps, config.embedding),
        "weights": torch.zeros(config.embedding, 2 * states),
        "sources": torch.arange(states),
        **{name: torch.zeros(states) for name in ("credits", "ceilings", "debt_rates")},
        "ends": torch.ones(3, 4).long(),
        "cutoffs": torch.ones(3, 4),
    }
    state = stream.initial_state(states)
    graphs = [_stage(tracer, stream, name, examples, state[name]) for name in STAGES]
    made = {name for _, outputs in STAGES.values() for name in outputs}
    graph = helper.make_graph(
        [node for each in graphs for node in each.node],
        "kws",
        [value for each in graphs for value in each.input if value.name not in made],
        [value for each in graphs for value in each.output if value.name not in made - {"scores", "ages"}],
        [tensor for each in graphs for tensor in each.initializer],
    )
    tracer.give_bodies(stream, graph)

    def recognise(encoding: Tensor) -> tuple[Tensor, Tensor]:
        logits = network.phone_head(encoding)[:, -sum(config.phone_heads) :]
        units, phones = logits[:, : config.phone_heads[0]], logits[:, -config.phone_heads[-1] :]
        return phones.log_softmax(1), units.log_softmax(1)[:, SILENCE_UNIT]

    encoder, rows = network.keyword_encoder, dict.fromkeys(("tokens", "encoding"), ("rows",))
    tokens, encoding = {"tokens": torch.zeros(states, 3).long()}, {"encoding": torch.zeros(states, config.hidden)}
    side_graphs = {
        "keyword_encoder": tracer.graph_of(encoder, encoder, tokens, ["weights", "shares"], rows),
        "recogniser": tracer.graph_of(network.phone_head, recognise, encoding, ["phones", "silence"], rows),
    }
    model = with_arithmetic(helper.make_model(graph, ir_version=IR_VERSION), "int8")
    describe(
        model,
        format_version=FORMAT_VERSION,
        encoder=sha256(graph.SerializeToString()).hexdigest(),
        stages={name: {"inputs": i, "outputs": o, "state": list(state[name])} for name, (i, o) in STAGES.items()},
        front_end=front_end_parameters(),
        phones=config.phones,
        sample_rate=SAMPLE_RATE,
        step_length=STEP_LENGTH,
        cell=config.cell,
        parameters=network.stepped_parameters(),
        slope=float(network.slope),
        word_slack=config.word_slack,
        allowance_offsets=encoder.offsets.tolist(),
        keywords=[],
        **{name: base64.b64encode(side.SerializeToString()).decode() for name, side in side_graphs.items()},
    )
    return model


def _stage(tracer: Tracer, stream: Stream, name: str, examples: dict[str, Tensor], state: States) -> onnx.GraphProto:
    """Its nodes, and the tensors that only it knows, have names that begin with its own."""
    inputs, outputs = STAGES[name]

    def run(*tensors: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip([*inputs, *state], tensors, strict=True))
        results, following = getattr(stream, name)(given, {part: given[part] for part in state})
        return *(results[each] for each in outputs), *following.values()

    given = {each: examples[each] for each in inputs} | state
    graph = tracer.graph_of(stream, run, given, [*outputs, *(f"next_{part}" for part in state)], FREE).graph
    return compose.add_prefix_graph(graph, f"{name}/", rename_inputs=False, rename_outputs=False)
