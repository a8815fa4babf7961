"""A lowered graph as C: a call for each node, of a kernel or else of a function that emx-onnx-cgen generates."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import onnx
from emx_onnx_cgen.compiler import Compiler, CompilerOptions
from onnx import helper

from kws_export.passes.graphs import constants_of, renamed, shape_of
from kws_export.targets.kernels import kernel_for


class Code(NamedTuple):
    definitions: str  # all static, so that exports can be linked together
    calls: list[str]
    size: int  # bytes of constants


def generate(model: onnx.ModelProto, values: Mapping[str, onnx.ValueInfoProto], places: Mapping[str, str]) -> Code:
    """`values` has the type of each tensor that is not constant, and `places` a C expression for its address."""
    constants, shapes = constants_of(model.graph), {name: shape_of(value) for name, value in values.items()}
    tables, calls, left = list[np.ndarray](), dict[str, str](), list[onnx.NodeProto]()

    def literal(argument: int | float | np.ndarray) -> str:
        if not isinstance(argument, np.ndarray):
            return _number(argument)
        tables.append(argument)
        return f"table{len(tables) - 1}"

    nodes = [n for n in model.graph.node if n.op_type != "Reshape" or places[n.input[0]] != places[n.output[0]]]
    for node in nodes:
        if kernel := kernel_for(node, constants, shapes):
            arguments = places[kernel.source], places[node.output[0]], *map(literal, kernel.arguments)
            calls[node.name] = f"{kernel.function}({', '.join(arguments)})"
        else:
            left.append(node)
    generated = _generated(model, _part(model.graph, left, values), places)
    calls.update(zip((node.name for node in left), generated.calls, strict=True))
    return Code(
        generated.definitions + "".join(_table(f"table{index}", table) for index, table in enumerate(tables)),
        [calls[node.name] for node in nodes],
        generated.size + sum(table.nbytes for table in tables),
    )


def _part(
    graph: onnx.GraphProto, nodes: list[onnx.NodeProto], values: Mapping[str, onnx.ValueInfoProto]
) -> onnx.GraphProto:
    """Just these nodes. Every result is an output, or the generator would give it memory, mostly from the heap."""
    read, made = {name for n in nodes for name in n.input}, {name for n in nodes for name in n.output}
    inputs, outputs = ([values[name] for name in values if name in side] for side in (read - made, made))
    constants = [tensor for tensor in graph.initializer if tensor.name in read]
    return helper.make_graph(nodes, "kws", inputs, outputs, constants)


def _generated(model: onnx.ModelProto, part: onnx.GraphProto, places: Mapping[str, str]) -> Code:
    # The generator copies names and metadata into comments, and a keyword file's could hold anything.
    names: dict[str, str] = {}
    graph = renamed(part, lambda name: names.setdefault(name, f"tensor{len(names)}"))
    bare = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    options = CompilerOptions(model_name="graph", restrict_arrays=False, large_weight_threshold=0)
    definitions, entry = Compiler(options).compile(bare).split("\nvoid graph(")
    definitions = re.sub(r"^extern const .*\n|^_Bool graph_load\([^}]*}\n", "", definitions, flags=re.M)
    addresses = {names[name]: f"(void *)({place})" for name, place in places.items() if name in names}
    entry = re.sub(r"\btensor\d+\b", lambda name: addresses[name[0]], entry)
    return Code(
        re.sub(r"^const ", "static const ", definitions, flags=re.M),
        re.findall(r"^ +(node\d+_.*);$", entry, re.M),
        sum(array.nbytes for array in constants_of(graph).values()),
    )


def _number(value: int | float) -> str:
    return f"{value:.8e}f" if isinstance(value, float) else str(value)


def _table(name: str, array: np.ndarray) -> str:
    kind = "float" if array.dtype == np.float32 else f"{array.dtype}_t"
    numbers = list(map(_number, array.ravel().tolist()))
    lines = "".join(f"    {', '.join(numbers[first : first + 16])},\n" for first in range(0, len(numbers), 16))
    return f"\nstatic const {kind} {name}[] WORD_ALIGNED = {{\n{lines}}};\n"
