"""Model-labelled text for recordings that have none, from Whisper."""

import copy
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import librosa
import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from kws_runtime.audio.files import read_audio
from kws_runtime.errors import AudioError

MODEL = "openai/whisper-base"
RATE = 16000
WINDOW_SECONDS = 29.0
GAP_SECONDS = 0.5
WINDOWS_A_BATCH = 12
# A segment's text belongs to a clip only if it reaches no further than this into another.
STRAY_SECONDS = 0.8

Clip = tuple[Path, np.ndarray]


def transcribe(paths: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """Yield each readable clip's text, which is empty where Whisper ran two clips together."""
    processor = WhisperProcessor.from_pretrained(MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(MODEL, dtype=torch.bfloat16)
    # The fused attention kernel is several times slower than plain matmuls for one token at a time.
    plain = copy.deepcopy(model.config)
    plain._attn_implementation = "eager"
    for layer in model.model.decoder.layers:
        layer.encoder_attn.config = plain
    windows = _pack(paths)
    while batch := list(islice(windows, WINDOWS_A_BATCH)):
        audio = [np.concatenate([samples for _, samples in window]) for window in batch]
        features = processor(audio, sampling_rate=RATE, return_tensors="pt").input_features.bfloat16()
        result = model.generate(
            features, language="en", return_timestamps=True, max_new_tokens=130, force_unique_generate_call=True
        )
        for window, tokens in zip(batch, result, strict=True):
            yield from _share_out(window, processor.tokenizer.decode(tokens, output_offsets=True)["offsets"])


def _pack(paths: Iterable[Path]) -> Iterator[list[Clip]]:
    """Whisper costs the same for any clip up to 30 s, so fill each window with several."""
    window: list[Clip] = []
    limit = int(WINDOW_SECONDS * RATE)
    for path in paths:
        try:
            speech, _ = librosa.effects.trim(read_audio(path), top_db=30)
        except AudioError:
            continue
        samples = np.pad(librosa.util.normalize(speech) / 2, (0, int(GAP_SECONDS * RATE)))[:limit]
        if sum(len(packed) for _, packed in window) + len(samples) > limit:
            yield window
            window = []
        window.append((path, samples))
    if window:
        yield window


def _share_out(window: list[Clip], segments: list[dict]) -> Iterator[tuple[Path, str]]:
    edges = np.cumsum([0, *(len(samples) for _, samples in window)]) / RATE
    texts = [""] * len(window)
    mixed = np.zeros(len(window), bool)
    for segment in segments:
        start, end = segment["timestamp"]
        overlap = np.minimum(edges[1:], end) - np.maximum(edges[:-1], start)
        texts[overlap.argmax()] += segment["text"]
        if (overlap > STRAY_SECONDS + GAP_SECONDS).sum() > 1:
            mixed |= overlap > STRAY_SECONDS
    for (path, _), text, is_mixed in zip(window, texts, mixed, strict=True):
        yield path, "" if is_mixed else text.strip()
