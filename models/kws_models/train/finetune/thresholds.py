"""Setting trained keywords' thresholds, so that a score of one half means what a typed one's does."""

import numpy as np

from kws_models.train.finetune.held_out import Trials
from kws_models.train.recipe import Calibration
from kws_models.train.tails import FEWEST_CALLS, fit_tail

# The ceilings move with a cutoff, and that moves the margins a little.
ROUNDS = 2


def calibrate(trained: Trials, typed: Trials, an_hour: float) -> None:
    """Make `trained` fire this often on speech, and on no more near misses than `typed`, which is calibrated."""
    allowed, slope = an_hour * trained.hours, float(typed.model.network.slope)
    let_in = [max(np.mean(peaks > 0), Calibration.near_misses) for peaks in typed.near_misses.peaks()]
    # What few calls can show is how high the closest of them reach. How much further the asked rate lies is known
    # far better from the typed calibration, which had thousands of phrases.
    known = max(allowed, FEWEST_CALLS)
    typed_levels = np.array([fit_tail(peaks, known).level for peaks in typed.speech.peaks()])
    typed_gaps = -typed.model.typed_room - typed_levels
    for _ in range(ROUNDS):
        levels, spreads = np.array([fit_tail(peaks, known) for peaks in trained.speech.peaks()]).T
        spreads = np.maximum(spreads, 1 / slope)
        gaps = spreads * np.log(known / allowed)
        near = [np.quantile(peaks, 1 - share) for peaks, share in zip(trained.near_misses.peaks(), let_in, strict=True)]
        trained.model.raise_cutoffs(np.maximum(levels + gaps, near))
    trained.model.network.slope.fill_(1 / spreads.mean())
