"""From keyword sets to one closed graph, which still has the operators of `arithmetic`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper

from kws_export.passes import legacy
from kws_export.passes.features import without_front_end
from kws_export.passes.freezing import freeze
from kws_export.passes.graphs import constants_of, float_value, metadata_of, rebuilt, renamed, shape_of
from kws_export.passes.metadata import describe
from kws_runtime.errors import ModelError
from kws_runtime.keywords.set import Keyword, KeywordSet, joined
from kws_runtime.steps import STEP_LENGTH

RESULTS = ("scores", "ages")
SHARED_METADATA = ("format_version", "sample_rate", "step_length", "frame_length", "front_end")


def fewest_sets(sets: Sequence[KeywordSet]) -> list[KeywordSet]:
    """Export chooses the arithmetic, so sets that the detector keeps apart for theirs can join."""
    models = (replace(each.model, metadata=each.model.metadata | {"arithmetic": ""}) for each in sets)
    return joined([replace(each, model=model) for each, model in zip(sets, models, strict=True)])


def prefixes(sets: Sequence[KeywordSet]) -> list[str]:
    """What the names of each set's state begin with, in the closed graph."""
    return [f"set{index}_" if len(sets) > 1 else "" for index in range(len(sets))]


def closed_graph(sets: Sequence[KeywordSet], keywords: Sequence[Keyword], steps: int, by_step: bool) -> onnx.ModelProto:
    """With the order and thresholds of `keywords`. Unless `by_step`, legacy sets keep their one score a frame."""
    wanted = {keyword.name: keyword for keyword in keywords}
    sets = [replace(each, keywords=tuple(wanted[name] for name in each.names)) for each in sets]
    names = [name for each in sets for name in each.names]
    order = [names.index(name) for name in wanted]
    if len(sets) == 1 and (tables := sets[0].tables):
        tables = replace(tables, ends=tables.ends[order], cutoffs=tables.cutoffs[order])
        return freeze(KeywordSet(sets[0].model, tuple(keywords), tables), steps)
    parts = [_closed(each, steps, by_step) for each in sets]
    model = parts[0] if len(parts) == 1 else _side_by_side(parts, sets, order)
    describe(model, **KeywordSet(sets[0].model, tuple(keywords), None).description())
    return model


def _closed(keyword_set: KeywordSet, steps: int, by_step: bool) -> onnx.ModelProto:
    if keyword_set.tables:
        return freeze(keyword_set, steps)
    source = keyword_set.model
    model = None if source.graph[4:8] == b"ORTM" else onnx.load_from_string(source.graph)
    if not model or any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        raise ModelError(
            f"{source.path} is a finished {'int8 portable' if model else '.ort'} export, which cannot be converted "
            "again. Export from the phrases or files that it was made from."
        )
    return legacy.upgraded(model, keyword_set, by_step) if source.is_legacy else model


def _side_by_side(parts: Sequence[onnx.ModelProto], sets: Sequence[KeywordSet], order: list[int]) -> onnx.ModelProto:
    """Those with the first one's front end read its features."""
    metadata, graphs = metadata_of(parts[0]), list[onnx.GraphProto]()
    for part, prefix in zip(parts, prefixes(sets), strict=True):
        shares = metadata_of(part)["front_end"] == metadata["front_end"]
        graph = without_front_end(part).graph if shares and graphs else part.graph
        graphs.append(_prefixed(graph, prefix, ("samples", "features") if shares else ("samples",)))
    results = {value.name: shape_of(value) for value in parts[0].graph.output if value.name in RESULTS}
    rows = results["scores"][0] // len(sets[0].keywords)
    starts = np.cumsum([0, *(rows * len(each.keywords) for each in sets)])
    places = np.hstack([part.reshape(rows, -1) for part in np.split(np.arange(starts[-1]), starts[1:-1])])
    nodes = [node for graph in graphs for node in graph.node]
    for name in results:
        nodes.append(helper.make_node("Concat", [prefix + name for prefix in prefixes(sets)], [f"all_{name}"], axis=0))
        nodes.append(helper.make_node("Gather", [f"all_{name}", "order"], [name]))
    constants = {name: array for graph in graphs for name, array in constants_of(graph).items()}
    state = [value for graph in graphs for value in graph.input if value.name not in ("samples", "features")]
    model = rebuilt(
        parts[0],
        nodes,
        constants | {"order": places[:, order].ravel().astype(np.int64)},
        [float_value("samples", [int(metadata["frame_length"])]), *state],
        [
            *(float_value(name, [places.size]) for name in results),
            *(float_value(f"next_{value.name}", shape_of(value)) for value in state),
        ],
    )
    describe(model, **{name: None for name in metadata if name not in SHARED_METADATA})
    return model


def _prefixed(graph: onnx.GraphProto, prefix: str, shared: Sequence[str]) -> onnx.GraphProto:
    names = {name: name for name in shared} | {f"next_{v.name}": f"next_{prefix}{v.name}" for v in graph.input}
    return renamed(graph, lambda name: names.get(name, prefix + name))


def steps_a_frame(sets: Sequence[KeywordSet], wanted: int | None) -> int:
    """A file with no stages runs only as it stands, so it settles the frame."""
    fixed = {each.steps_a_call: each.model.path.name for each in sets if not each.tables}
    if len({*fixed, wanted} - {None}) > 1:
        sources = fixed | ({wanted: "--frame-ms"} if wanted and wanted not in fixed else {})
        frames = " and ".join(f"{name} takes {steps * STEP_LENGTH}" for steps, name in sources.items())
        raise ModelError(
            f"One graph needs one frame length, but {frames} samples. Export from the phrases, or from keyword files "
            "that were trained or enrolled with this version."
        )
    return wanted or next(iter(fixed), 1)
