"""Which stage each node of a step's graph belongs to, by its place in the graph."""

from collections.abc import Sequence
from typing import NamedTuple

from kws_runtime.model.protobuf import MODEL_GRAPH, contents

STAGES = ("front_end", "acoustic_model", "scorer")

# Field numbers in onnx.proto.
GRAPH_NODE = 1
NODE_INPUT, NODE_OUTPUT, NODE_NAME, NODE_OPERATOR = 1, 2, 3, 4


class Node(NamedTuple):
    name: str
    operator: str
    inputs: list[str]
    outputs: list[str]


def read_nodes(model: bytes) -> list[Node]:
    return [_node(node) for graph in contents(memoryview(model), MODEL_GRAPH) for node in contents(graph, GRAPH_NODE)]


def node_stages(nodes: Sequence[Node]) -> dict[str, str]:
    """The front end leads to the logarithm, the acoustic model to the encoding, and the scorer to the scores."""
    producers = {output: node for node in nodes for output in node.outputs}
    ends = (
        [node.outputs[0] for node in nodes if node.operator == "Log"][:1],
        [name for name in producers if "encoding" in name],
        ["scores"],
    )
    stages: dict[str, str] = {}
    for stage, wanted in zip(STAGES, ends, strict=True):
        while wanted:
            if (node := producers.get(wanted.pop())) and node.name not in stages:
                stages[node.name] = stage
                wanted += node.inputs
    for node in nodes:  # the rest only cut out the next state, and go with what they read
        before = [stages[producers[name].name] for name in node.inputs if name in producers]
        stages.setdefault(node.name, max(before, key=STAGES.index, default=STAGES[0]))
    return stages


def _node(message: memoryview) -> Node:
    def texts(field: int) -> list[str]:
        return [str(text, "utf-8") for text in contents(message, field) if text]

    return Node("".join(texts(NODE_NAME)), "".join(texts(NODE_OPERATOR)), texts(NODE_INPUT), texts(NODE_OUTPUT))
