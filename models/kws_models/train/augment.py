"""Voices, microphones, noise and levels, applied to mel power, where they cost almost nothing."""

import numpy as np
import torch
from torch import Tensor

from kws_models.nn.frontend import MELS, mel_filters
from kws_models.train.crops import POWER
from kws_models.train.recipe import Data

NEPERS_A_DECIBEL = float(np.log(10) / 10)


class Augmenter:
    def __init__(self, noise: np.ndarray, data: Data) -> None:
        """`noise` is a corpus's stored noise features; with none, only babble and hiss are added."""
        self._noise, self._snr_db, self._talker = noise, data.snr_db, data.talker
        self._bins = torch.from_numpy(mel_filters().sum(1)).float()
        self._curves = torch.cos(torch.arange(1, 7)[:, None] * torch.linspace(0, torch.pi, MELS))
        # A noise's power in a filter scatters less the more bins the filter has.
        shape = (self._bins / 1.5).clamp(min=1).numpy()
        self._hiss = torch.from_numpy(np.random.default_rng(0).gamma(shape, 1 / shape, (4096, MELS))).float()
        self._phases = torch.from_numpy(np.random.default_rng(1).uniform(-1, 1, (4096, MELS)) / shape**0.5).float()

    def __call__(self, power: np.ndarray, random: np.random.Generator, speechless: int = 0) -> Tensor:
        """(batch, windows, MELS) mel power to log-mel features. The first `speechless` crops lose their speech."""
        batch, windows, _ = power.shape

        def uniform(low: float, high: float) -> Tensor:
            return torch.from_numpy(random.uniform(low, high, (batch, 1, 1))).float()

        def sometimes(chance: float) -> Tensor:
            return uniform(0, 1) < chance

        def decibels(low: float, high: float) -> Tensor:
            return (uniform(low, high) * NEPERS_A_DECIBEL).exp()

        def curve(spread: float) -> Tensor:
            weights = random.normal(0, spread, (batch, 1, 6)) / np.arange(1, 7) ** 0.6
            return torch.from_numpy(weights).float() @ self._curves

        def stretch_of(table: Tensor) -> Tensor:
            return table[(random.integers(len(table), size=(batch, 1)) + np.arange(windows)) % len(table)]

        speech = _shift_bands(torch.from_numpy(power), uniform(-0.7, 0.7) + curve(0.2)) * curve(0.45).exp()
        level = _loudest(speech).clamp(min=_loudest(speech).median() / 4)

        def at_snr(sound: Tensor, low: float, high: float, chance: float) -> Tensor:
            return sound * (level / _loudest(sound) / decibels(low, high) * sometimes(chance))

        babble = sum(speech.roll((shift, 37 * shift), (0, 1)) / level.roll(shift, 0) for shift in (1, 2, 3))
        noise = at_snr(stretch_of(self._hiss) * (curve(0.8) - uniform(-2, 5) * _RISING).exp(), 12, 60, 0.85)
        noise += at_snr(babble, self._snr_db[0] + 7, self._snr_db[1] + 5, 0.2)  # type: ignore[arg-type]
        # Another talker is background only beside a louder one.
        has_speech = (_loudest(speech) >= level) & (torch.arange(batch) >= speechless)[:, None, None]
        noise += at_snr(speech.roll((5, 53), (0, 1)), 6, 20, self._talker) * has_speech
        if len(self._noise):
            for chance, quieter in ((0.7, 0), (0.3, 6)):
                recorded = self._recorded(random, batch, windows) * curve(0.7).exp()
                noise += at_snr(recorded, self._snr_db[0] + quieter, self._snr_db[1] + quieter, chance)
        if speechless:
            speech[:speechless] = 0
        if speechless and len(self._noise):
            alone = at_snr(self._recorded(random, batch, windows) * curve(0.7).exp(), -6, 6, 1)
            noise[:speechless] += alone[:speechless]
        # Rounding to few bits, like a codec or a noise gate, leaves a hiss only while there is sound.
        rounding = at_snr(stretch_of(self._hiss) * self._bins, 22, 45, 0.15)
        noise += rounding * (speech.sum(2, keepdim=True) > _loudest(rounding))
        mixed = speech + noise + 2 * (speech * noise).sqrt() * stretch_of(self._phases)

        bands = torch.arange(MELS)
        # Telephone and 8 kHz audio end near band 29; small microphones lose the lowest bands.
        cut = (bands - uniform(27, 39)).clamp(min=0) * uniform(1.5, 6) * sometimes(0.15)
        cut += (uniform(0, 6) - bands).clamp(min=0) * uniform(0.5, 1.5) * sometimes(0.25)
        notch = ((bands - uniform(0, MELS)).abs() < uniform(0, 2.5)) * uniform(0, 3) * sometimes(0.3)
        gain = decibels(-22, 14) * torch.where(sometimes(0.15), decibels(-20, 0), 1)
        return (mixed.clamp(min=0) * (gain * (curve(0.35) - cut - notch).exp()) + 1).log()

    def _recorded(self, random: np.random.Generator, batch: int, windows: int) -> Tensor:
        steps = np.arange(windows) * random.uniform(1.4, 2.8, (batch, 1))
        frames = (random.integers(len(self._noise), size=(batch, 1)) + steps.astype(int)) % len(self._noise)
        shift = torch.from_numpy(random.uniform(-3, 3, (batch, 1, 1))).float()
        return _shift_bands(torch.from_numpy(POWER.take(self._noise[frames, 0])), shift)


_RISING = torch.linspace(0, 1, MELS)


def _loudest(power: Tensor) -> Tensor:
    return power.sum(2, keepdim=True).amax(1, keepdim=True) + 1


def _shift_bands(power: Tensor, shift: Tensor) -> Tensor:
    """Read each band from `shift` bands higher, between two where that is not whole."""
    bands = torch.arange(MELS)
    sources = (bands + shift).clamp(0, MELS - 1)
    return power @ (1 - (bands[:, None] - sources).abs()).clamp(min=0)
