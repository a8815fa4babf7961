"""Opening a graph in onnxruntime."""

from typing import TypeAlias

import onnxruntime

Session: TypeAlias = onnxruntime.InferenceSession

# For a program that imported onnxruntime before this package could turn its telemetry off altogether.
onnxruntime.disable_telemetry_events()


def open_session(graph: bytes, will_run: bool = True) -> Session:
    """A session on one thread that never spins."""
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    # The last level repacks convolutions in a layout that only pays on images.
    options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED if will_run else levels.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", str(int(not will_run)))
    return Session(graph, options, providers=["CPUExecutionProvider"])
