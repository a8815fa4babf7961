"""Stepping one stream through a graph, with every buffer bound once."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np

from kws_runtime.model.file import Session


class Stepper:
    """Each call of `next(steps)()` reads `samples`, writes `scores` and moves the state on.

    State lives in two sets of buffers that take turns as input and output, so nothing is copied or allocated.
    `samples` may hold several of the graph's frames, and then gets the highest of their scores.
    """

    def __init__(self, session: Session, samples: np.ndarray, scores: np.ndarray) -> None:
        shapes = {node.name: node.shape for node in session.get_inputs()}
        frames = samples.reshape(-1, *shapes.pop("samples"))
        by_frame = scores[None] if len(frames) == 1 else np.zeros((len(frames), len(scores)), np.float32)
        self._session, self._held = session, (frames, by_frame)  # the bindings point into these
        self._states = [{name: np.zeros(shape, np.float32) for name, shape in shapes.items()} for _ in range(2)]
        self.outputs = {
            node.name: np.zeros(node.shape, np.float32)
            for node in session.get_outputs()
            if node.name != "scores" and node.name.removeprefix("next_") not in shapes
        }
        calls = cycle([self._bound(*pair, turn % 2) for turn, pair in enumerate(2 * [*zip(*self._held, strict=True)])])

        def step_each_frame() -> None:
            for _ in frames:
                next(calls)()
            by_frame.max(0, out=scores)

        self.steps: cycle[Callable[[], None]] = calls if len(frames) == 1 else cycle([step_each_frame])

    @property
    def state_bytes(self) -> int:
        return sum(array.nbytes for array in self._states[0].values())

    def reset(self) -> None:
        for state in self._states:
            for array in state.values():
                array.fill(0)

    def _bound(self, samples: np.ndarray, scores: np.ndarray, side: int) -> Callable[[], None]:
        binding = self._session.io_binding()
        following = {f"next_{name}": array for name, array in self._states[1 - side].items()}
        for name, array in ({"samples": samples} | self._states[side]).items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        for name, array in ({"scores": scores} | self.outputs | following).items():
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        # Passing RunOptions here would cost half as much again as the graph itself.
        return partial(self._session.run_with_iobinding, binding)
