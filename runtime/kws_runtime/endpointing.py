"""When a speaker has finished, as the acoustic model hears it: loudness cannot tell speech from noise."""

from functools import lru_cache

import numpy as np

from kws_runtime.errors import ModelError
from kws_runtime.framing import Framer
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.keywords.tokens import tokenise
from kws_runtime.model.file import Model
from kws_runtime.model.session import Session
from kws_runtime.stepper import Stepper
from kws_runtime.steps import STEP_SECONDS

PAUSE_SECONDS = 0.56
WAIT_SECONDS = 3.0
SILENCE_LEVEL = np.log(0.2)  # a step is speech if silence is less likely than this
# Steps of speech in a row that begin an utterance, and that keep one going. Fewer are a knock or a click.
STEPS_TO_BEGIN, STEPS_TO_GO_ON = 3, 2
LAG_SECONDS = 0.2  # for which the model goes on hearing what came before the start


class Endpointer:
    """Takes a stream in which an utterance may begin `start` seconds in. What comes earlier lets the model settle."""

    def __init__(self, model: Model, sample_rate: int, start: float, pause: float, wait: float) -> None:
        encoder, self._recogniser = _sessions(model)
        self._framer, self._pause = Framer(sample_rate), round(pause / STEP_SECONDS)
        self._encoding = np.zeros((len(self._framer.audio), self._recogniser.get_inputs()[0].shape[1]), np.float32)
        self._stepper = Stepper(encoder, self._framer.audio, {"encoding": self._encoding})
        # Steps are counted from the first that may be the utterance's.
        self._step, self._last_step = -round((start + LAG_SECONDS) / STEP_SECONDS), round(wait / STEP_SECONDS)
        self._first_step, self._run = self._step, 0
        self.has_begun = False

    def end_in(self, samples: np.ndarray) -> float | None:
        """Advance. Once the pause is over, or nobody has begun in time, return that moment in the stream's seconds."""
        for steps in self._framer.fill(self._framer.convert(samples)):
            self._stepper.run(steps)
            (silence,) = self._recogniser.run(["silence"], {"encoding": self._encoding[:steps]})
            for is_speech in (silence < SILENCE_LEVEL).tolist():
                self._step += 1
                self._run = self._run + 1 if is_speech and self._step > 0 else 0
                if self._run >= (STEPS_TO_GO_ON if self.has_begun else STEPS_TO_BEGIN):
                    self.has_begun, self._last_step = True, self._step + self._pause
                elif self._step >= self._last_step and not self._run:
                    return (self._step - self._first_step) * STEP_SECONDS
        return None


@lru_cache(maxsize=2)
def _sessions(model: Model) -> tuple[Session, Session]:
    recogniser = model.side_graph("recogniser")
    if "silence" not in {node.name for node in recogniser.get_outputs()}:
        raise ModelError(f"{model.path} is too old to tell speech from silence. Export it again.")
    return KeywordSet(model, (), model.tables([[tokenise((), model.phones)]])).open(["encoding"]), recogniser
