import numpy as np
import onnx
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from kws_runtime.keywords.tables import TABLES
from kws_runtime.model.file import ENROLLING_OUTPUTS, load_model
from kws_runtime.model.protobuf import with_constants

TABLE = arrays(st.sampled_from([np.float32, np.int64]), array_shapes(max_dims=2, max_side=200))


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.dictionaries(st.sampled_from(TABLES), TABLE), st.sets(st.sampled_from(ENROLLING_OUTPUTS)))
def test_onnx_reads_the_inputs_as_constants_and_nothing_else_changes(tables, unread):
    graph = load_model("default").graph
    expected = onnx.load_from_string(graph)
    for name, table in tables.items():
        expected.graph.input.remove(next(value for value in expected.graph.input if value.name == name))
        expected.graph.initializer.append(onnx.numpy_helper.from_array(table, name))
    for name in unread:
        expected.graph.output.remove(next(value for value in expected.graph.output if value.name == name))
    assert onnx.load_from_string(with_constants(graph, tables, unread)) == expected
