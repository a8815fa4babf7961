"""A user's own audio that must not fire. Crops are drawn from wherever it comes closest to firing."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from kws_models.corpus.features import stored_features
from kws_models.corpus.store import FEATURE_STEP, FRAME_HOP, FRAMES_A_SECOND
from kws_models.nn.frontend import MELS, SAMPLE_RATE
from kws_models.nn.network import TRAINING_SLOPE
from kws_models.train.finetune.examples import Example, Examples
from kws_models.train.finetune.keyword_model import ROUNDS, KeywordModel
from kws_models.train.finetune.splicing import Utterance
from kws_models.train.keyword_loss import FRAMES_A_STEP
from kws_runtime.audio.files import stream_audio
from kws_runtime.errors import AudioError

MOST_HOURS = 2
GAP = 60  # frames of silence between files
ROW, ROWS_AT_ONCE = 600 * FRAMES_A_STEP, 16  # frames: the audio is scored as many short streams
STEPS_A_SECOND = FRAMES_A_SECOND // FRAMES_A_STEP
CLEARANCE = 0.1  # of margin: the same sound scores a little differently in another stream
# For their sake a threshold rises by no more than would make false alarms this many times rarer.
MOST_RARER = 30


class Negatives:
    def __init__(self, paths: Sequence[Path]) -> None:
        parts, samples_left = [np.zeros((GAP, MELS), np.uint8)], MOST_HOURS * 3600 * SAMPLE_RATE
        for path in tqdm(paths, "reading negatives", unit="file", disable=not paths):
            blocks = [np.zeros(FRAME_HOP, np.float32)]
            for block in stream_audio(path):
                blocks.append(block)
                samples_left -= len(block)
                if samples_left < 0:
                    raise AudioError(f"The negatives last over {MOST_HOURS} hours. Keep the parts that fire.")
            parts += [stored_features(np.concatenate(blocks)), parts[0]]
        self.seconds = sum(map(len, parts[1::2])) / FRAMES_A_SECOND
        features = np.concatenate(parts)
        self._features = np.pad(features, ((0, -len(features) % ROW), (0, 0)))
        self._ends, self._cumulative = np.zeros(1, int), np.ones(1)

    def mine(self, random: np.random.Generator, model: KeywordModel) -> None:
        """Find again where the audio scores highest."""
        # Each time the streams are cut elsewhere, so that no false alarm stays hidden across a cut.
        shift = int(random.integers(ROW))
        margins = self._margins(model, shift).max(1)
        chances = np.exp(TRAINING_SLOPE * margins.ravel().clip(-8, 0.2).astype(float))
        heard_at = shift + np.arange(1, len(chances) + 1) * FRAMES_A_STEP
        self._ends = (heard_at - model.network.config.delay_frames) % len(self._features)
        self._cumulative = np.cumsum(chances)

    def keep_out(self, model: KeywordModel, an_hour: float) -> None:
        """Raise each cutoff until this audio fires no more often than false alarms are allowed.

        What could be kept out only by making the keyword deaf is passed over: it may really say the phrase.
        """
        room = np.log(MOST_RARER) / float(model.network.slope)
        for _ in range(ROUNDS if self.seconds else 0):
            margins = self._margins(model, 0)
            peaks = margins.reshape(*margins.shape[:2], -1, STEPS_A_SECOND).max(3).swapaxes(1, 2)
            needed = peaks.reshape(-1, margins.shape[1]) + CLEARANCE
            rise = np.sort(needed * (needed <= room), 0)[-1 - int(an_hour * self.seconds / 3600)].clip(0)
            model.raise_cutoffs(rise)
            room = room - rise

    def _margins(self, model: KeywordModel, shift: int) -> np.ndarray:
        """(rows, phrases, steps), with the first row starting at the frame `shift`."""
        rows = torch.from_numpy(np.roll(self._features, -shift, 0)).view(-1, ROW, MELS)[:, 1::2]
        return model.listen([model.embed(part * FEATURE_STEP) for part in rows.split(ROWS_AT_ONCE)])

    def draw(self, random: np.random.Generator, examples: Examples) -> Example:
        end = self._ends[np.searchsorted(self._cumulative, random.random() * self._cumulative[-1])]
        frames = np.arange(end - examples.frames, end + examples.frames)
        features = self._features.take(frames, 0, mode="wrap") * np.float32(FEATURE_STEP)
        # Its last second and more is kept in the crop, as if it were a phrase.
        start = examples.frames // 3
        return examples.placed(
            random, Utterance(features, np.zeros((len(frames), 4), np.uint8), start, examples.frames)
        )
