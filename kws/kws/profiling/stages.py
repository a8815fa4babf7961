"""Where a frame's time goes: the front end, the acoustic model, the scorer, and Python around them."""

import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from kws.profiling.graph import STAGES, node_stages, read_nodes
from kws_runtime.detector import INT16_STEP, Detector
from kws_runtime.keywords.loading import Engine
from kws_runtime.model.file import Session
from kws_runtime.stepper import Stepper

TIMED_FRAMES, PROFILED_FRAMES = 1000, 60
KERNEL_SUFFIX = "_kernel_time"


def time_by_stage(detector: Detector, frames: Sequence[np.ndarray]) -> dict[str, float]:
    """Microseconds a frame. onnxruntime's profiler divides up the time that the graphs take without it."""
    whole, graphs = _whole_and_graphs(detector.clone(), frames)
    nodes = [node for engine in detector.engines for node in _profiled_nodes(engine, frames)]
    # Profiling adds about the same to every node and leaves out the cost of calling it, so correct each equally.
    times = np.array([microseconds for _, microseconds in nodes])
    times = np.maximum(0, times + (graphs - times.sum()) / len(times))
    stages = dict.fromkeys(STAGES, 0.0)
    for (stage, _), share in zip(nodes, times / times.sum(), strict=True):
        stages[stage] += float(share * graphs)
    return stages | {"python": max(0.0, whole - graphs)}


def _whole_and_graphs(detector: Detector, frames: Sequence[np.ndarray]) -> tuple[float, float]:
    """The medians of `process` and of its bare graphs, taken in turn so that both see the same machine."""
    clock, times = time.perf_counter, []
    for frame in islice(cycle(frames), TIMED_FRAMES):
        calls = [next(stepper.steps) for stepper in detector.steppers]
        start = clock()
        for call in calls:
            call()
        middle = clock()
        detector.process(frame)
        times.append((clock() - middle, middle - start))
    whole, graphs = np.median(times, axis=0) * 1e6
    return float(whole), float(graphs)


def _profiled_nodes(engine: Engine, frames: Sequence[np.ndarray]) -> list[tuple[str, float]]:
    """Each node's stage and microseconds, in the graph as onnxruntime has optimised it."""
    with tempfile.TemporaryDirectory() as folder:
        optimised = Path(folder, "optimised.onnx")
        session = _profiling_session(engine, optimised)
        samples = np.zeros(len(frames[0]), np.float32)
        stepper = Stepper(session, samples, np.zeros(len(engine.keywords), np.float32))
        for frame in islice(cycle(frames), PROFILED_FRAMES):
            samples[:] = frame * INT16_STEP
            next(stepper.steps)()
        trace = json.loads(Path(session.end_profiling()).read_bytes())
        stages = node_stages(read_nodes(optimised.read_bytes()))
    durations = defaultdict(list)
    for event in trace:
        if event["name"].endswith(KERNEL_SUFFIX):
            durations[event["name"].removesuffix(KERNEL_SUFFIX)].append(event["dur"])
    # Durations are whole microseconds, which a median would not average out; the clip drops interruptions.
    return [
        (stages.get(name, STAGES[-1]), float(np.minimum(values, np.quantile(values, 0.8) + 1).mean()))
        for name, values in durations.items()
    ]


def _profiling_session(engine: Engine, optimised: Path) -> Session:
    options = engine.session.get_session_options()
    options.enable_profiling, options.optimized_model_filepath = True, str(optimised)
    options.profile_file_prefix = str(optimised.with_name("trace"))
    try:
        return Session(engine.closed_graph(), options, providers=engine.session.get_providers())
    finally:  # the options are the engine's own
        options.enable_profiling, options.optimized_model_filepath = False, ""
