"""Aligning transcripts with an acoustic model of our own. A bidirectional one does it best."""

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from kws_models.corpus import espeak
from kws_models.corpus.store import FEATURE_STEP, Recording, blank_alignment
from kws_models.corpus.viterbi import force_align
from kws_models.nn.config import WINDOWS_A_STEP
from kws_models.nn.network import Network
from kws_models.precision import fast_arithmetic
from kws_runtime.errors import KeywordError
from kws_runtime.g2p import pronounce_word, split_words
from kws_runtime.phones import Phones

BATCH = 32


def align(model: Network, recordings: list[Recording], features: np.ndarray) -> np.ndarray:
    """The alignment of `recordings`, whose stored features lie end to end in `features`."""
    pieces = np.split(features, np.cumsum([recording.frames for recording in recordings])[:-1])
    alignments, transcripts = [blank_alignment(len(piece)) for piece in pieces], _transcripts(recordings)
    by_length = sorted(range(len(pieces)), key=lambda index: len(pieces[index]))
    for first in range(0, len(pieces), BATCH):
        batch = by_length[first : first + BATCH]
        for index, posteriors in zip(batch, log_posteriors(model, [pieces[index] for index in batch]), strict=True):
            if transcripts[index] and all(transcripts[index]):
                alignments[index] = force_align(posteriors[: len(pieces[index])], transcripts[index])
    return np.concatenate(alignments)


def _transcripts(recordings: list[Recording]) -> list[list[list[Phones]]]:
    """The pronunciations of each word of each recording."""
    foreign: dict[str, set[str]] = {}
    for recording in recordings:
        if recording.language != "en":
            foreign.setdefault(recording.language, set()).update(espeak.words_of(recording.text))
    lexicons = {language: espeak.pronunciations(words, language) for language, words in foreign.items()}

    def pronounced(recording: Recording) -> list[list[Phones]]:
        if lexicon := lexicons.get(recording.language):
            return [lexicon[word] for word in espeak.words_of(recording.text)]
        try:
            return [pronounce_word(word) for word in split_words(recording.text)]
        except KeywordError:
            return []

    return list(map(pronounced, recordings))


@torch.inference_mode()
def log_posteriors(model: Network, pieces: list[np.ndarray]) -> np.ndarray:
    """(pieces, frames, units), with the model's delay taken out."""
    config, delay = model.config, model.config.delay_frames
    windows = pad_sequence([torch.from_numpy(piece[1::2] * np.float32(FEATURE_STEP)) for piece in pieces], True)
    # Few distinct lengths, since the convolution library compiles and keeps a kernel for each.
    padding = delay + 1 + -(windows.shape[1] + delay + 1) % (8 * WINDOWS_A_STEP)
    with fast_arithmetic(windows.device):
        logits = model(torch.nn.functional.pad(windows, (0, 0, 0, padding))).phones
    by_slot = logits[..., : config.phone_heads[0]].float().log_softmax(2).numpy()
    return by_slot.repeat(2 * WINDOWS_A_STEP // config.slots, 1)[:, delay:]
