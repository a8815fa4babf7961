"""Which stage each node of a step's graph belongs to, by its place in the graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

STAGES = ("front_end", "acoustic_model", "scorer")

# Field numbers in onnx.proto. The base install has no `onnx`, and these are all that is needed of it.
MODEL_GRAPH, GRAPH_NODE = 7, 1
NODE_INPUT, NODE_OUTPUT, NODE_NAME, NODE_OPERATOR = 1, 2, 3, 4
VARINT, SIZED, FIXED_BYTES = 0, 2, {1: 8, 5: 4}


class Node(NamedTuple):
    name: str
    operator: str
    inputs: list[str]
    outputs: list[str]


def read_nodes(model: bytes) -> list[Node]:
    return [_node(node) for graph in _fields(memoryview(model), MODEL_GRAPH) for node in _fields(graph, GRAPH_NODE)]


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
        return [str(text, "utf-8") for text in _fields(message, field) if text]

    return Node("".join(texts(NODE_NAME)), "".join(texts(NODE_OPERATOR)), texts(NODE_INPUT), texts(NODE_OUTPUT))


def _fields(message: memoryview, wanted: int) -> Iterator[memoryview]:
    """The strings or messages in one field of a protocol buffer."""
    place = 0
    while place < len(message):
        key, place = _varint(message, place)
        field, kind = divmod(key, 8)
        if kind == VARINT:
            _, place = _varint(message, place)
        elif kind == SIZED:
            size, place = _varint(message, place)
            if field == wanted:
                yield message[place : place + size]
            place += size
        else:
            place += FIXED_BYTES[kind]


def _varint(data: memoryview, place: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[place] & 0x7F) << shift
        place, shift = place + 1, shift + 7
        if data[place - 1] < 0x80:
            return value, place
