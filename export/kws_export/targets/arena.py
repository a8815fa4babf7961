"""Planning where a graph's intermediate tensors lie, so that those never alive together share memory."""

import math
from dataclasses import dataclass

import onnx

from kws_export.passes.graphs import shape_of

# Each reads an element before it writes the same one, so its output can lie over an input that it is last to read.
IN_PLACE = {"Add", "Sub", "Mul", "Max", "Relu", "Sigmoid", "Tanh", "Log", "Reshape", "Squeeze", "Unsqueeze"}


@dataclass
class Block:
    kind: int  # of element. Each kind has an arena of its own, as C's aliasing rules require.
    size: int  # elements
    first: int  # the nodes during which it is alive
    last: int
    offset: int = 0


def plan(graph: onnx.GraphProto, values: dict[str, onnx.ValueInfoProto]) -> dict[str, Block]:
    """A placed block for `samples` and for each tensor that a node makes."""
    last_reads = {name: index for index, node in enumerate(graph.node) for name in node.input}
    last_reads |= {value.name: len(graph.node) for value in graph.output}

    def block_for(name: str, first: int) -> Block:
        value = values[name]
        return Block(value.type.tensor_type.elem_type, math.prod(shape_of(value)), first, last_reads.get(name, first))

    blocks = {"samples": block_for("samples", 0)}
    for index, node in enumerate(graph.node):
        for name in node.output:
            block = block_for(name, index)
            spent = (blocks[source] for source in node.input if source in blocks and node.op_type in IN_PLACE)
            fitting = (old for old in spent if (old.last, old.size, old.kind) == (index, block.size, block.kind))
            blocks[name] = next(fitting, block)
            blocks[name].last = block.last
    _place(list({id(block): block for block in blocks.values()}.values()))
    return blocks


def _place(blocks: list[Block]) -> None:
    """Largest first, each in the lowest gap that is free for its whole life."""
    placed: list[Block] = []
    for block in sorted(blocks, key=lambda block: -block.size):
        for other in sorted(placed, key=lambda other: other.offset):
            is_rival = other.kind == block.kind and other.first <= block.last and block.first <= other.last
            if is_rival and other.offset < block.offset + block.size:
                block.offset = max(block.offset, other.offset + other.size)
        placed.append(block)
