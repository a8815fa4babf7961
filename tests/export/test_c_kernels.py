"""The hand-written C kernels against ONNX's reference, on shapes that no bundled model has."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from kws_export.passes.arithmetic import OPSET
from kws_export.targets import c_graph, c_library
from support.tools import require_programs

pytestmark = pytest.mark.slow
# How to compile and how to run. An Armv7-A has the M4's DSP instructions, and QEMU runs it with no board.
MACHINES = {
    "plain": (["cc", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"], []),
    "dsp": (["arm-none-eabi-gcc", "-O2", "-march=armv7-a", "-mthumb", "--specs=rdimon.specs"], ["qemu-arm"]),
}


def cases(random):
    """Operator, inputs, which of them is not constant, and attributes. Small whole numbers make float sums exact."""

    def whole(*shape, low=-9, high=9, kind=np.float32):
        return random.integers(low, high + 1, shape).astype(kind)

    halves = np.float32([*np.arange(-150, 400) / 4, -1e9, -1.3e7, 1e9])
    yield "QuantizeLinear", [halves, np.float32(0.5), np.uint8(61)], 0, {}
    for _ in range(4):
        rows, depth, width, batch = random.integers([4, 1, 4, 1], [11, 9, 11, 4])
        levels = whole(batch, 4 * depth, low=0, high=255, kind=np.uint8)
        yield "MatMulInteger", [levels, whole(4 * depth, 4 * width, low=-128, high=127, kind=np.int8)], 0, {}
        yield "MatMul", [whole(batch, rows, depth), whole(depth, width)], 0, {}
        yield "MatMul", [whole(width, depth), whole(batch, depth, rows)], 1, {}
        yield "Gemm", [whole(rows, depth), whole(width, depth), whole(width)], 0, {"transB": 1}
        yield "Gemm", [whole(batch, 30), whole(30, width) * (random.random((30, width)) < 0.1), whole(width)], 0, {}
        strides = random.integers(1, 3, 2).tolist()
        yield (
            "Conv",
            [whole(1, batch, 5, 2 * rows + 2), whole(width, batch, 2, 3), whole(width)],
            0,
            {"strides": strides},
        )
    # These are left to the generator.
    yield "MatMulInteger", [whole(2, 5, low=0, kind=np.uint8), whole(5, 8, kind=np.int8)], 0, {}
    yield "Gemm", [whole(5, 5), whole(5, 5), whole(5)], 0, {"alpha": 2.0}
    yield "Gemm", [whole(5, 5), whole(5, 5), whole(5, 1)], 0, {}
    yield "Conv", [whole(1, 2, 3, 8), whole(4, 2, 2, 3)], 0, {"pads": [0, 1, 0, 1]}
    yield "Conv", [whole(1, 2, 3, 8), whole(4, 1, 2, 3)], 0, {"group": 2}


@pytest.fixture(scope="module")
def program():
    nodes, constants, given = [], [], {}
    for index, (operator, inputs, variable, attributes) in enumerate(cases(np.random.default_rng(0))):
        names = [f"x{index}_{place}" for place in range(len(inputs))]
        nodes.append(helper.make_node(operator, names, [f"y{index}"], f"{operator}_{index}", **attributes))
        given[names.pop(variable)] = inputs.pop(variable)
        constants += map(numpy_helper.from_array, map(np.asarray, inputs), names)
    results = [node.output[0] for node in nodes]
    graph = helper.make_graph(nodes, "cases", [], [onnx.ValueInfoProto(name=name) for name in results], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    arrays = given | dict(zip(results, ReferenceEvaluator(model).run(None, given), strict=True))
    kinds = {name: helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in arrays.items()}
    values = {name: helper.make_tensor_value_info(name, kinds[name], array.shape) for name, array in arrays.items()}
    code = c_graph.generate(model, values, {name: name for name in arrays})
    assert [call.startswith("node") for call in code.calls] == [False] * 25 + [True] * 5

    lines = ["#include <stdint.h>", "#include <stdio.h>", '#include "kernels.c"', code.definitions, "int main(void) {"]
    for name, array in arrays.items():
        kind, numbers = c_library.C_TYPES[kinds[name]], ", ".join(map(str, array.ravel().tolist()))
        declared = f"{name}[]" if name in given else f"{name}[{array.size}], right_{name}[]"
        lines.append(f"static {kind} {declared} = {{{numbers}}};")
    for call, name in zip(code.calls, results, strict=True):
        lines.append(f"{call}; for (size_t i = 0; i < {arrays[name].size}; i++)")
        lines.append(f'if ({name}[i] != right_{name}[i]) {{ puts("{name}"); break; }}')
    return "\n".join([*lines, 'puts("done"); return 0; }'])


@pytest.mark.parametrize("machine", MACHINES)
def test_every_kernel_gives_exactly_the_references_numbers(program, machine, tmp_path):
    compiler, emulator = MACHINES[machine]
    require_programs(compiler[0], *emulator)
    (tmp_path / "cases.c").write_text(program)
    subprocess.run([*compiler, "-I", c_library.TEMPLATES, "cases.c", "-o", "cases"], cwd=tmp_path, check=True)
    assert subprocess.check_output([*emulator, tmp_path / "cases"], text=True).split() == ["done"]
