"""Crops for training and calibrating phrases, each labelled with what it says or how nearly it does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kws_models.corpus.store import PHONE, STARTS, Corpus
from kws_models.edits import fewest_edits
from kws_models.train.crops import Crops, CropSampler
from kws_models.train.finetune import scripts
from kws_models.train.finetune.inventory import AS_ENGLISH, phone_rows, take_inventory
from kws_models.train.finetune.splicing import Utterance, splice
from kws_models.train.keyword_loss import FRAMES_A_STEP, LATEST_PEAK
from kws_runtime.keywords.tokens import Spoken

NOTHING = -1
LONG_PHRASE = 8  # phones
WRONG = 0.5  # the least wrongness at which firing is a false alarm
LOOKALIKES = 1500  # places in the corpus, for each phrase
SLOWING = (-0.15, 0.6)


@dataclass(frozen=True)
class Example:
    power: np.ndarray  # (windows, MELS)
    alignment: np.ndarray  # (2 × windows, 4)
    wrongness: np.ndarray  # (phrases): 0 if the crop says the phrase, up to 1 if it clearly does not
    phrase: int = NOTHING  # the one that it says on purpose
    end: int = 0  # the frame at which that ends


class Examples:
    """Draws from one side of a corpus."""

    def __init__(self, corpus: Corpus, held_out: bool, phrases: Sequence[Sequence[Spoken]], delay: int) -> None:
        self._crops = CropSampler(corpus, held_out, {})
        self._inventory, self._features = take_inventory(corpus, held_out), corpus.speech.features()
        self.phrases = [list(map(phone_rows, ways)) for ways in phrases]
        # Phones that a model or this corpus may not tell apart count as one.
        self._sounds = AS_ENGLISH[self._inventory.stand_ins]
        self._phones = [[self._sounds[rows[:, 0]] for rows in ways] for ways in self.phrases]
        self._lengths = np.array([min(len(chains[0]), LONG_PHRASE) for chains in self._phones])
        longest = max(len(chain) for chains in self._phones for chain in chains)
        self.frames = FRAMES_A_STEP * round((max(11 * longest, 66) + 90 + delay) / FRAMES_A_STEP)
        self._last_end = self.frames - delay - LATEST_PEAK

    def ordinary(self, random: np.random.Generator, count: int) -> list[Example]:
        return self._labelled(self._crops.draw(random, count, self.frames // 2, isolated=0.3))

    def lookalikes(self, random: np.random.Generator, count: int) -> list[Example]:
        """Unspliced speech whose transcript sounds like a phrase."""
        return self._labelled(self._lookalikes.draw(random, count, self.frames // 2, isolated=0.5))

    def said(self, random: np.random.Generator, phrase: int) -> Example:
        return self._spliced(random, scripts.as_said(random, self._pronunciation(random, phrase)), phrase)

    def near_miss(self, random: np.random.Generator, phrase: int) -> Example:
        return self._spliced(random, scripts.near_miss(random, self._pronunciation(random, phrase), self._inventory))

    def placed(self, random: np.random.Generator, utterance: Utterance, phrase: int = NOTHING) -> Example:
        """A crop with `utterance` somewhere in it, hurried if it would not fit."""
        speed = max((utterance.end - utterance.start) / (self._last_end - 4), 1)
        end = random.integers(int((utterance.end - utterance.start) / speed), self._last_end) + 1
        read = np.floor(utterance.end + (np.arange(self.frames) - end) * speed).astype(int)
        inside = read.clip(0, len(utterance.features) - 1)
        # Beyond its ends, the sound dies away as it would in a room.
        features = utterance.features[inside[1::2]] - np.abs(read - inside)[1::2, None] * random.uniform(0.1, 1.2)
        alignment = utterance.alignment[inside] * (read == inside)[:, None]
        power = np.expm1(features.clip(0), dtype=np.float32)
        return Example(power, alignment, self.wrongness(alignment), phrase, int(end))

    @cached_property
    def _lookalikes(self) -> CropSampler:
        starts = [self._inventory.lookalikes(ways[0][:, 0], LOOKALIKES) for ways in self.phrases]
        return self._crops.starting_at(np.concatenate(starts))

    def _pronunciation(self, random: np.random.Generator, phrase: int) -> np.ndarray:
        return self.phrases[phrase][random.integers(len(self.phrases[phrase]))]

    def _spliced(self, random: np.random.Generator, rows: np.ndarray, phrase: int = NOTHING) -> Example:
        script = scripts.in_context(random, rows, self._inventory)
        utterance = splice(random, self._inventory, self._features, script, random.uniform(*SLOWING))
        return self.placed(random, utterance, phrase)

    def _labelled(self, crops: Crops) -> list[Example]:
        return [Example(*crop, self.wrongness(crop[1])) for crop in zip(crops.power, crops.alignment, strict=True)]

    def wrongness(self, alignment: np.ndarray) -> np.ndarray:
        """One phone's difference makes another word of a short phrase, but in a long one is often only an accent."""
        return self._wrongness(self._sounds[alignment[alignment[:, STARTS] > 0, PHONE]])

    def wrongness_of(self, phrase: int) -> np.ndarray:
        """The same for a crop that says just one of the phrases."""
        return self._wrongness(self._phones[phrase][0])

    def _wrongness(self, spoken: np.ndarray) -> np.ndarray:
        edits = np.array([min(fewest_edits(phones, spoken) for phones in chains) for chains in self._phones])
        return (5 * edits / self._lengths - 0.5).clip(0, 1).astype(np.float32)
