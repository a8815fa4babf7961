"""`kws train` from end to end, short of export. The typed keywords stay unless trained ones are shown to be better."""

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
# For splices to say anything of people in general: on a smaller bank they improve while real voices get worse.
FEWEST_VOICES, FEWEST_HOURS = 5, 10  # held out, and in all
SURE, DOUBTFUL = 2.0, 1.0  # standard deviations

Hits = Sequence[np.ndarray]  # for each keyword, (typed and trained, trials): whether it fired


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
    lacks_voices = _lacks_voices(corpus, languages)
    if why := _lacks_speech(corpus, languages, false_alarms) or ("" if len(recordings) else lacks_voices):
        negatives.keep_out(typed, false_alarms)
        return FineTuned(typed, why)

    training, held_out = (Examples(corpus, side, phrases, network.config.delay_frames) for side in (False, True))
    hours = sum(each.frames for each in corpus.speech.recordings if not each.held_out) / FRAMES_A_SECOND / 3600
    usual = min(UPDATES * len(phrases) ** (1 / 3), max(UPDATES_AN_HOUR * hours, FEWEST_UPDATES))
    augment = Augmenter(corpus.noise.features(), Data())
    Trainer(trained, training, augment, recordings, negatives).train(updates or round(usual))

    before, after = run_trials([typed, trained], corpus, languages, held_out, recordings)
    calibrate(after, before, false_alarms)
    for model in (typed, trained):
        negatives.keep_out(model, false_alarms)
    splices = _hits(before.splices, after.splices)
    own = _hits(before.recordings, after.recordings) if before.recordings and after.recordings else []
    why = objection([keyword.name for keyword in keywords], splices, own, trust_splices=not lacks_voices)
    return FineTuned(typed if why else trained, why, 1 - np.array([hits.mean(1) for hits in splices]).T)


def objection(names: Sequence[str], splices: Hits, recordings: Hits, trust_splices: bool) -> str:
    """Why the trained keywords should not be kept, if there is a reason. They share one model, so all go or none."""
    for kind in (splices, recordings):
        for name, hits in zip(names, kind, strict=False):
            if _gain([hits]) < -DOUBTFUL:
                return f"Training made {name!r} worse"
    if _gain(recordings) > SURE:
        return ""
    # Training saw splices and typing did not, so a phrase that gains nothing on them has lost on real voices.
    for name, hits in zip(names, splices, strict=True):
        if not trust_splices or _gain([hits]) <= DOUBTFUL or _gain(splices) <= SURE:
            return f"Training did not clearly beat typing for {name!r}"
    return ""


def _lacks_speech(corpus: Corpus, languages: set[str], false_alarms: float) -> str:
    minutes, needed = 60 * held_out_speech(corpus, languages)[1], max(60 * FEWEST_ALARMS / false_alarms, FEWEST_MINUTES)
    if minutes >= needed:
        return ""
    return (
        f"A threshold for {false_alarms:g} false alarms an hour needs {needed:.3g} minutes of held-out speech, "
        f"and the bank has {minutes:.1f}"
    )


def _lacks_voices(corpus: Corpus, languages: set[str]) -> str:
    for language in sorted(languages):
        voices = {each.speaker for each in corpus.speech.recordings if each.held_out and each.language == language}
        if (count := len(voices - {""})) < FEWEST_VOICES:
            return (
                f"To help, training needs --recordings, or {FEWEST_VOICES} held-out, named speakers of the "
                f"language {language!r}, and the bank has {count}"
            )
    if (hours := corpus.speech.hours) < FEWEST_HOURS:
        return f"To help, training needs --recordings or {FEWEST_HOURS} h of speech, and the bank has {hours:.1f}"
    return ""


def _hits(typed: Heard, trained: Heard) -> Hits:
    return [np.stack(pair) > 0 for pair in zip(typed.peaks(), trained.peaks(), strict=True)]


def _gain(hits: Hits) -> float:
    """How many more trials the trained model hears, in standard deviations of chance: McNemar's test."""
    won, lost = (sum(int((each[one] & ~each[1 - one]).sum()) for each in hits) for one in (1, 0))
    return (won - lost) / max(won + lost, 1) ** 0.5
