"""`kws train` from end to end, short of export."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kws_models.corpus.store import FRAMES_A_SECOND, Corpus
from kws_models.nn.network import Network
from kws_models.train.augment import Augmenter
from kws_models.train.finetune.examples import Examples
from kws_models.train.finetune.negatives import Negatives
from kws_models.train.finetune.recordings import Recordings
from kws_models.train.finetune.specialist import Specialist
from kws_models.train.finetune.thresholds import hear_held_out
from kws_models.train.finetune.tuning import Tuner
from kws_models.train.recipe import Data
from kws_runtime.keywords.tokens import Tokens

STEPS = 700  # for one phrase; they grow with the cube root of the number
# A small corpus is soon learnt by heart, which would undo what the network knows of other voices.
STEPS_AN_HOUR, FEWEST_STEPS = 150, 100


@dataclass(frozen=True)
class Specialised:
    specialist: Specialist
    is_trained: bool  # if not, training did not help, and these are the typed phrases
    typed_misses: np.ndarray  # of each phrase, on splices of held-out speakers
    trained_misses: np.ndarray
    training_hours: float
    held_out_hours: float


def specialise(
    network: Network,
    phrases: Sequence[Sequence[Tokens]],
    corpus: Corpus,
    recordings: Recordings,
    negatives: Negatives,
    false_alarms: float,
    steps: int | None = None,
) -> Specialised:
    """Train a copy of `network`, and calibrate it to `false_alarms` an hour of speech for each phrase."""
    sides = (False, True)
    training, held_out = (Examples(corpus, side, phrases, network.config.delay_frames) for side in sides)
    training_hours, held_out_hours = (_hours(corpus, side) for side in sides)
    usual_steps = min(STEPS * len(phrases) ** (1 / 3), max(STEPS_AN_HOUR * training_hours, FEWEST_STEPS))

    typed, trained = (Specialist(copy.deepcopy(network), phrases) for _ in range(2))
    augment = Augmenter(corpus.noise.features(), Data().snr_db)
    Tuner(trained, training, augment, recordings, negatives).tune(steps or round(usual_steps))

    hearings = hear_held_out([typed, trained], corpus, held_out, held_out_hours)
    typed_misses, trained_misses = (hearing.misses(false_alarms) for hearing in hearings)
    # Splices cannot judge what the user's own audio taught.
    is_trained = bool(len(recordings) or negatives.seconds or trained_misses.mean() <= typed_misses.mean())
    chosen, hearing = (trained, hearings[1]) if is_trained else (typed, hearings[0])
    thresholds = hearing.thresholds(false_alarms)
    if negatives.seconds:
        thresholds = np.maximum(thresholds, negatives.thresholds(chosen, false_alarms))
    chosen.move_thresholds(thresholds)
    chosen.network.slope.fill_(hearing.false_alarm_margins(false_alarms)[1])
    return Specialised(chosen, is_trained, typed_misses, trained_misses, training_hours, held_out_hours)


def _hours(corpus: Corpus, held_out: bool) -> float:
    frames = sum(recording.frames for recording in corpus.speech.recordings if recording.held_out == held_out)
    return frames / FRAMES_A_SECOND / 3600
