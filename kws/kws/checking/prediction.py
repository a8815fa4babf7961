"""The misses and false alarms to expect of a phrase, from the allowances that a model gives it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kws.checking.vocabulary import word_rates
from kws_runtime.g2p import Spoken
from kws_runtime.keywords.tables import FALSE_ALARM, NEAR_MISS, chain_layout
from kws_runtime.keywords.tokens import tokenise_variants
from kws_runtime.model.file import Model

# The weights of `Traits.inputs`, as benchmarks/check.py prints them for the default model.
MISS_WEIGHTS = (3.38, -7.55, 0.5, 0.38)
FALSE_ALARM_WEIGHTS = (1.31, 0.9, -1.57, 0.14)

LEAST_ALLOWANCE = 0.05

_side_graph = lru_cache(maxsize=1)(Model.side_graph)


class Prediction(NamedTuple):
    misses: float  # from 0 to 1, in noise at 10 dB
    false_alarms: float  # in an hour of speech that does not say the phrase


class Traits(NamedTuple):
    allowances: np.ndarray  # (pronunciations, 2): the cost that each may run up, by `NEAR_MISS` and `FALSE_ALARM`
    slope: float
    phones: int
    commonness: float  # of its words: everyday ones are said carelessly, and much else is like them

    @classmethod
    def of(cls, ways: Sequence[Spoken], words: Sequence[str], model: Model) -> "Traits":
        """`words` are the phrase's, if it is English."""
        layout = chain_layout([tokenise_variants(ways, model.phones)])
        shares = _side_graph(model, "keyword_encoder").run(None, {"tokens": layout.tokens})[1]
        allowances = np.add.reduceat(shares, layout.firsts) + model.field("allowance_offsets")
        commonness = np.log1p([word_rates().get(word, 0) for word in words] or [0]).mean()
        return cls(allowances, model.field("slope"), sum(map(len, ways[0])), float(commonness))

    def inputs(self, threshold: float) -> tuple[list[float], list[float]]:
        """For the log odds of a miss, and for the logarithm of the rate of false alarms."""
        allowed = self.allowances.min(1) - np.log(threshold / (1 - threshold)) / self.slope
        # Training sets the allowance against near misses just above what true speech costs.
        share_left = (allowed / self.allowances[:, NEAR_MISS].clip(LEAST_ALLOWANCE)).max()
        # Calibration sets the other where every phrase would fire falsely at one rate.
        excess = np.logaddexp.reduce(self.slope * (allowed - self.allowances[:, FALSE_ALARM]))
        shared = [np.log(self.phones), self.commonness]
        return [1, share_left, *shared], [1, excess, *shared]

    def predict(self, threshold: float) -> Prediction:
        for_misses, for_false_alarms = self.inputs(threshold)
        misses = np.exp(-np.logaddexp(0, -np.dot(for_misses, MISS_WEIGHTS)))
        return Prediction(float(misses), float(np.exp(np.dot(for_false_alarms, FALSE_ALARM_WEIGHTS))))
