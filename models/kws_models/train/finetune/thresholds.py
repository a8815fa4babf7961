"""Setting trained keywords' thresholds, so that a score of one half means what a typed one's does."""

import numpy as np

from kws_models.train.finetune.held_out import Trials
from kws_models.train.finetune.keyword_model import ROUNDS
from kws_models.train.recipe import Calibration
from kws_models.train.tails import passed_by, tail_slope

FEWEST_CALLS = 16  # a level that fewer reach is extrapolated
# The slope there is as uncertain as the mean of this many calls, which makes the tail to expect Pareto's.
SLOPE_CALLS = 37


def calibrate(trained: Trials, typed: Trials, an_hour: float) -> None:
    """Make `trained` fire at most this often on speech, and on no more near misses than typed keywords may."""
    allowed, typed_slope = an_hour * trained.hours, float(typed.model.network.slope)
    let_in = [max(float(np.mean(peaks > 0)), Calibration.near_misses) for peaks in typed.near_misses.peaks()]
    seen = max(allowed, FEWEST_CALLS)
    typed_gaps = -typed.model.typed_room - [passed_by(peaks, seen) for peaks in typed.speech.peaks()]
    for _ in range(ROUNDS):
        speech = trained.speech.peaks()
        # From the closest calls to the asked rate is a gap that they alone often understate. The typed calibration
        # knows it from thousands of phrases: by its slope, and by how far it stands above the same speech.
        slopes = np.minimum([tail_slope(peaks, seen) for peaks in speech], typed_slope)
        own_gaps = SLOPE_CALLS * ((seen / allowed) ** (1 / SLOPE_CALLS) - 1) / slopes
        levels = [passed_by(peaks, seen) for peaks in speech] + typed_gaps.clip(own_gaps, 2 * own_gaps)
        near = [np.quantile(peaks, 1 - share) for peaks, share in zip(trained.near_misses.peaks(), let_in, strict=True)]
        trained.model.raise_cutoffs(np.maximum(levels, near))
    trained.model.network.slope.fill_(slopes.mean())
