"""`kws train` from end to end, short of export. It keeps the typed keywords unless trained ones are shown to be better."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kws_models.corpus.store import FRAMES_A_SECOND, Corpus
from kws_models.nn.network import Network
from kws_models.train.augment import Augmenter
from kws_models.train.finetune.examples import Examples
from kws_models.train.finetune.held_out import Heard, held_out_speech, run_trials
from kws_models.train.finetune.keyword_model import KeywordModel
from kws_models.train.finetune.loop import Trainer
from kws_models.train.finetune.negatives import Negatives
from kws_models.train.finetune.recordings import Recordings
from kws_models.train.finetune.thresholds import calibrate
from kws_models.train.recipe import Calibration, Data
from kws_runtime.keywords.set import Keyword
from kws_runtime.keywords.tokens import Spoken

UPDATES = 700  # for one phrase; they grow with the cube root of the number
# A small corpus is soon learnt by heart, which would undo what the network knows of other voices.
UPDATES_AN_HOUR, FEWEST_UPDATES = 150, 100
# A threshold needs enough held-out speech for this many false alarms at the asked rate, and this many minutes.
FEWEST_ALARMS, FEWEST_MINUTES = 0.1, 0.25
FEWEST_VOICES = 5  # held out, for splices to say anything of people in general
SURE = 2.0  # standard deviations


@dataclass(frozen=True)
class FineTuned:
    model: KeywordModel
    why_typed: str = ""  # empty if the model is the trained one
    misses: np.ndarray | None = None  # (typed and trained, keywords), on splices of held-out speakers


def fine_tune(
    network: Network,
    keywords: Mapping[Keyword, Sequence[Spoken]],
    corpus: Corpus,
    recordings: Recordings,
    negatives: Negatives,
    false_alarms: float,
    updates: int | None = None,
) -> FineTuned:
    """Train a copy of `network`, and calibrate it to `false_alarms` an hour of speech for each keyword."""
    phrases, languages = list(keywords.values()), {keyword.language[:2] for keyword in keywords}
    typed, trained = (KeywordModel(copy.deepcopy(network), phrases) for _ in range(2))
    typed.raise_cutoffs(np.log(Calibration.false_alarms / false_alarms) / float(network.slope))

    def keep_out_negatives(model: KeywordModel) -> KeywordModel:
        for _ in range(2 if negatives.seconds else 0):  # the ceilings rise too, and with them some margins
            model.raise_cutoffs(negatives.excess(model, false_alarms))
        return model

    short_of_speech, short_of_voices = _lacks_speech(corpus, languages, false_alarms), _lacks_voices(corpus, languages)
    if why := short_of_speech or ("" if len(recordings) else short_of_voices):
        return FineTuned(keep_out_negatives(typed), why)

    training, held_out = (Examples(corpus, side, phrases, network.config.delay_frames) for side in (False, True))
    hours = sum(each.frames for each in corpus.speech.recordings if not each.held_out) / FRAMES_A_SECOND / 3600
    usual = min(UPDATES * len(phrases) ** (1 / 3), max(UPDATES_AN_HOUR * hours, FEWEST_UPDATES))
    augment = Augmenter(corpus.noise.features(), Data())
    Trainer(trained, training, augment, recordings, negatives).train(updates or round(usual))

    before, after = run_trials([typed, trained], corpus, languages, held_out, recordings)
    calibrate(after, before, false_alarms)
    keep_out_negatives(typed), keep_out_negatives(trained)
    splices = _hits(before.splices, after.splices)
    own = _hits(before.recordings, after.recordings) if before.recordings and after.recordings else []
    helps = _gain(own) > SURE or (not short_of_voices and _gain(splices) > SURE)
    misses = 1 - np.array([hits.mean(1) for hits in splices]).T
    if worse := [
        k.name for kind in (splices, own) for k, hits in zip(keywords, kind, strict=False) if _gain([hits]) < -1
    ]:
        return FineTuned(typed, f"Training made {worse[0]!r} worse", misses)
    return FineTuned(trained, "", misses) if helps else FineTuned(typed, "Training did not clearly beat typing", misses)


def _lacks_speech(corpus: Corpus, languages: set[str], false_alarms: float) -> str:
    minutes, needed = 60 * held_out_speech(corpus, languages)[1], max(60 * FEWEST_ALARMS / false_alarms, FEWEST_MINUTES)
    lack = f"The bank holds out {minutes:.1f} minutes of speech, and a threshold for {false_alarms:g} false alarms an hour needs {needed:.3g}"
    return lack if minutes < needed else ""


def _lacks_voices(corpus: Corpus, languages: set[str]) -> str:
    for language in sorted(languages):
        voices = {each.speaker for each in corpus.speech.recordings if each.held_out and each.language == language}
        if (count := len(voices - {""})) < FEWEST_VOICES:
            return f"The bank holds out {count} named speakers of the language {language!r}, and showing that training helps needs {FEWEST_VOICES}"
    return ""


def _hits(typed: Heard, trained: Heard) -> list[np.ndarray]:
    """For each keyword, (typed and trained, trials): whether it fired."""
    return [np.stack(pair) > 0 for pair in zip(typed.peaks(), trained.peaks(), strict=True)]


def _gain(hits: Sequence[np.ndarray]) -> float:
    """How many more trials the trained model hears, in standard deviations of chance: McNemar's test."""
    won, lost = (sum(int((each[one] & ~each[1 - one]).sum()) for each in hits) for one in (1, 0))
    return (won - lost) / max(won + lost, 1) ** 0.5
