"""Stepping one stream through a graph, with every buffer bound once."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from kws_runtime.model.session import Session

AUDIO_INPUTS = ("samples", "features")


class Stepper:
    """`run(rows)` reads that many rows of `audio`, writes as many of each of `outputs`, and moves the state on.

    A row is a step, or whatever else the graph's outputs are counted in. State lives in two sets of buffers that take
    turns as input and output, so nothing is copied or allocated.
    """

    def __init__(self, session: Session, audio: np.ndarray, outputs: Mapping[str, np.ndarray]) -> None:
        self._session, self._audio, self.outputs = session, audio, outputs
        self._shapes = {node.name: node.shape for node in (*session.get_inputs(), *session.get_outputs())}
        self._input = next(name for name in AUDIO_INPUTS if name in self._shapes)
        names = [node.name for node in session.get_inputs() if node.name != self._input]
        self._states = [{name: np.zeros(self._shapes[name], np.float32) for name in names} for _ in range(2)]
        self._side = 0
        self._calls: list[dict[int, list[Callable[[], None]]]] = [{}, {}]  # by side and rows
        # A graph whose input has a fixed size takes that many rows a call, and any other all of them at once.
        shape = self._shapes[self._input]
        self.rows_a_call = int(np.prod(shape)) // audio[0].size if _is_fixed(shape) else 0

    @property
    def state(self) -> dict[str, np.ndarray]:
        return self._states[self._side]

    def run(self, rows: int) -> None:
        for call in self._calls[self._side].get(rows) or self._bind_calls(rows):
            call()
            self._side ^= 1

    def reset(self) -> None:
        for array in self.state.values():
            array.fill(0)

    def go_on_from(self, earlier: "Stepper") -> None:
        """Take the state of a stream through the same graph."""
        for name, array in self.state.items():
            array[...] = earlier.state[name]

    def _bind_calls(self, rows: int) -> list[Callable[[], None]]:
        size = self.rows_a_call or rows
        calls = [self._bound(slice(at, at + size), (self._side + at // size) % 2) for at in range(0, rows, size)]
        return self._calls[self._side].setdefault(rows, calls)

    def _bound(self, rows: slice, side: int) -> Callable[[], None]:
        binding = self._session.io_binding()
        inputs = {self._input: self._audio[rows]} | self._states[side]
        outputs = {name: array[rows] for name, array in self.outputs.items()}
        outputs |= {f"next_{name}": array for name, array in self._states[1 - side].items()}
        for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
            for name, array in arrays.items():
                declared = self._shapes[name]
                shape = array.reshape(
                    declared if _is_fixed(declared) else [*array.shape[: len(declared) - 1], -1]
                ).shape
                bind(name, "cpu", 0, array.dtype, shape, array.ctypes.data)
        # Passing RunOptions here would cost half as much again as the graph itself.
        return partial(self._session.run_with_iobinding, binding)


def _is_fixed(shape: Sequence[object]) -> bool:
    return all(isinstance(size, int) for size in shape)


def run_whole(
    session: Session, samples: np.ndarray, outputs: Sequence[str], given: Mapping[str, np.ndarray] | None = None
) -> list[np.ndarray]:
    """A recording of whole steps in one call, from a cold start. `given` are any tables, or state, to feed."""
    feed = {"samples": samples, **(given or {})}
    cold = {node.name: np.zeros(node.shape, np.float32) for node in session.get_inputs() if node.name not in feed}
    return session.run(list(outputs), feed | cold)
