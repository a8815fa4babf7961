"""Where a call's time goes: each stage that the model names, and Python around them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from kws.profiling.timing import chunks
from kws_runtime.detector import Detector
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.model.protobuf import edited, without_nodes
from kws_runtime.model.session import open_session
from kws_runtime.stepper import Stepper
from kws_runtime.steps import STEP_LENGTH

ROUNDS, CALLS_A_ROUND = 9, 20


def time_by_stage(detector: Detector, audio: np.ndarray) -> dict[str, float] | None:
    """The mean microseconds a call, or None unless every model has stages.

    A stage's time is what it adds to a graph of those before it. Unlike a profiler, that slows no node.
    """
    if not all(each.model.has_stages for each in detector.keyword_sets):
        return None
    stream, calls = detector.clone(), []
    for chunk in islice(chunks(stream, audio), CALLS_A_ROUND):
        stream.process(chunk)
        calls.append(chunk)
    steps = [len(chunk) // STEP_LENGTH for chunk in calls]
    rows = np.resize(audio / np.float32(32768), (max(steps), STEP_LENGTH))
    steppers = [
        (stage, Stepper(open_session(graph), rows, {}))
        for each in detector.keyword_sets
        for stage, graph in graphs_up_to_each_stage(each)
    ]
    rounds = defaultdict(list)
    for _ in range(ROUNDS):  # in turn, so that all see the same machine
        totals: dict[str, float] = defaultdict(float)
        for stage, stepper in steppers:
            totals[stage] += _seconds(stepper.run, steps)
        stream.reset()
        totals["python"] = _seconds(stream.process, calls)
        for stage, added in zip(totals, np.diff([0, *totals.values()]), strict=True):
            rounds[stage].append(added * 1e6 / CALLS_A_ROUND)
    return {stage: max(0.0, float(np.median(times))) for stage, times in rounds.items()}


def graphs_up_to_each_stage(keyword_set: KeywordSet) -> Iterator[tuple[str, bytes]]:
    """Each stage, and the graph that ends with it."""
    graph, stages = keyword_set.graph(), keyword_set.model.field("stages")
    *earlier, last = stages
    for count, name in enumerate(earlier, 1):
        later = list(stages)[count:]
        state = [part for each in later for part in stages[each]["state"]]
        dropped = [*state, *(f"next_{part}" for part in state), *stages[last]["outputs"]]
        outputs = dict.fromkeys(stages[name]["outputs"], (None, None))
        yield name, edited(without_nodes(graph, [f"{each}/" for each in later]), {}, {}, outputs, dropped)
    yield last, graph


def _seconds(function: Callable[[Any], object], arguments: Iterable[Any]) -> float:
    start = time.perf_counter()
    for argument in arguments:
        function(argument)
    return time.perf_counter() - start
