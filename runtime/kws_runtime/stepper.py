"""Stepping one stream through a graph, with every buffer bound once."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np

from kws_runtime.model_file import Session


class Stepper:
    """Each call of `next(steps)()` reads `samples`, writes `scores` and moves the state on.

    State lives in two sets of buffers that take turns as input and output, so nothing is copied or allocated.
    """

    def __init__(self, session: Session, tables: dict[str, np.ndarray], samples: np.ndarray, scores: np.ndarray):
        inputs = {"samples": samples, **tables}
        shapes = {node.name: node.shape for node in session.get_inputs() if node.name not in inputs}
        self._states = [{name: np.zeros(shape, np.float32) for name, shape in shapes.items()} for _ in range(2)]
        self.outputs = {
            node.name: scores if node.name == "scores" else np.zeros(node.shape, np.float32)
            for node in session.get_outputs()
            if node.name.removeprefix("next_") not in shapes
        }
        self._held = (session, inputs)  # the bindings point into these
        calls = []
        for state, following in (self._states, self._states[::-1]):
            binding = session.io_binding()
            for name, array in (inputs | state).items():
                binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
            for name, array in (self.outputs | {f"next_{name}": array for name, array in following.items()}).items():
                binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
            # Passing RunOptions here would cost half as much again as the graph itself.
            calls.append(partial(session.run_with_iobinding, binding))
        self.steps: cycle[Callable[[], None]] = cycle(calls)

    @property
    def state_bytes(self) -> int:
        return sum(array.nbytes for array in self._states[0].values())

    def reset(self) -> None:
        for state in self._states:
            for array in state.values():
                array.fill(0)
