import numpy as np
import onnx
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from kws_runtime.keywords.tables import TABLES
from kws_runtime.model.file import load_model
from kws_runtime.model.protobuf import edited, read_constants

TABLE = arrays(st.sampled_from([np.float32, np.int64]), array_shapes(max_dims=2, max_side=200))
SHAPE = st.lists(st.none() | st.integers(1, 70_000), min_size=1, max_size=3)
quick = settings(derandomize=True, deadline=None, max_examples=20)


def shapes_of(*names):
    return st.dictionaries(st.sampled_from(names), SHAPE)


@quick
@given(
    st.dictionaries(st.sampled_from(TABLES), TABLE),
    shapes_of("samples", "paths"),
    shapes_of("scores", "margins"),
    st.sets(st.just("ages")),
)
def test_onnx_reads_the_edits_and_nothing_else_changes(constants, inputs, outputs, dropped):
    graph = load_model("tiny").graph
    expected = onnx.load_from_string(graph)
    for values, shapes in ((expected.graph.input, inputs), (expected.graph.output, outputs)):
        for value in [value for value in values if value.name in {*constants, *shapes, *dropped}]:
            values.remove(value)
        values.extend(onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, shapes[n]) for n in shapes)
    expected.graph.initializer.extend(onnx.numpy_helper.from_array(table, name) for name, table in constants.items())
    assert onnx.load_from_string(edited(graph, constants, inputs, outputs, dropped)) == expected


@quick
@given(TABLE, TABLE)
def test_a_constant_reads_back_as_it_was_last_written(first, last):
    once = edited(load_model("tiny").graph, {"weights": first, "ends": first}, {}, {})
    found = read_constants(edited(once, {"weights": last}, {}, {}), TABLES)
    assert found.keys() == {"weights", "ends"}
    np.testing.assert_array_equal(found["weights"], last, strict=True)
    np.testing.assert_array_equal(found["ends"], first, strict=True)
