"""Sounding a word out with a small network that gives each letter a sound: none, one or two phones.

One LSTM reads the letters forwards. A second chooses the sounds backwards, because English stress is set by a
word's ending. `kws_models.g2p` trains it. It runs in numpy, which starts faster than an ONNX session.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kws_runtime.errors import ModelError
from kws_runtime.phones import Phones

MODEL_PATH = Path(__file__).parent / "data" / "letter_to_sound.npz"
FORMAT_VERSION = 1
LETTERS = "abcdefghijklmnopqrstuvwxyz'"
BEAM_WIDTH = 4
BEAM_MARGIN = 3.0  # in log probability; most steps then carry one path, which is much faster

Floats = NDArray[np.float32]


class LetterToSound:
    def __init__(self, path: Path = MODEL_PATH) -> None:
        with np.load(path, allow_pickle=False) as file:
            if file["format_version"] != FORMAT_VERSION:
                raise ModelError(f"{path} is from another version. Install kws again.")
            self._sounds = [tuple(sound.split()) for sound in file["sounds"].tolist()]
            self._weights = _unpack(file["names"].tolist(), file["shapes"].tolist(), file["values"], file["scales"])
        self._sound_gates = self._weights["sounds"] @ self._weights["decoder.input"]

    def sound_out(self, word: str) -> list[tuple[Phones, float]]:
        """The likeliest pronunciations of a word written in LETTERS, each with its log probability, best first."""
        letters = self._encode(word)[::-1]
        hidden = cell = np.zeros_like(letters[:1])
        last_sounds = np.array([len(self._sounds)])  # one past the sounds marks the word's end
        scores = np.zeros(1, np.float32)
        beam: list[Phones] = [()]
        for letter, letter_gates in zip(letters, self._linear("decoder.input", letters), strict=True):
            gates = letter_gates + self._sound_gates[last_sounds] + hidden @ self._weights["decoder.hidden"]
            hidden, cell = _lstm_step(gates, cell)
            totals = (scores[:, None] + _log_softmax(self._linear("output", hidden + letter))).ravel()
            near = (totals > totals.max() - BEAM_MARGIN).nonzero()[0]
            best = near[(-totals[near]).argsort()[:BEAM_WIDTH]]
            parents, last_sounds = np.divmod(best, len(self._sounds))
            hidden, cell, scores = hidden[parents], cell[parents], totals[best]
            beam = [self._sounds[sound] + beam[parent] for parent, sound in zip(parents, last_sounds, strict=True)]
        return list(zip(beam, scores.tolist(), strict=True))

    def _encode(self, word: str) -> Floats:
        embedded = self._weights["letters"][[LETTERS.index(letter) for letter in word]]
        local = np.maximum(self._linear("near", _windows(embedded, 5)), 0)
        local += np.maximum(self._linear("wider", _windows(local, 3)), 0)
        encoded = self._linear("shortcut", local)
        hidden = cell = np.zeros_like(encoded[:1])
        for index, gates in enumerate(self._linear("encoder.input", local)):
            hidden, cell = _lstm_step(gates + hidden @ self._weights["encoder.hidden"], cell)
            encoded[index] += hidden[0]
        return encoded

    def _linear(self, name: str, inputs: Floats) -> Floats:
        return inputs @ self._weights[name] + self._weights[f"{name}.bias"]


def _unpack(names: list[str], shapes: list[list[int]], values: NDArray[np.int8], scales: Floats) -> dict[str, Floats]:
    """The matrices lie end to end as int8, with a scale for each row."""
    weights = {}
    for name, (rows, columns) in zip(names, shapes, strict=True):
        weights[name] = values[: rows * columns].reshape(rows, columns) * scales[:rows, None]
        values, scales = values[rows * columns :], scales[rows:]
    return weights


def _windows(rows: Floats, width: int) -> Floats:
    margin = np.zeros((width // 2, rows.shape[1]), np.float32)
    padded = np.concatenate([margin, rows, margin])
    return np.concatenate([padded[shift : shift + len(rows)] for shift in range(width)], axis=1)


def _lstm_step(gates: Floats, cell: Floats) -> tuple[Floats, Floats]:
    gates = gates.reshape(len(gates), 4, -1).swapaxes(0, 1)
    write, keep, _, show = 0.5 + 0.5 * np.tanh(0.5 * gates)  # the sigmoid, with no overflow
    cell = keep * cell + write * np.tanh(gates[2])
    return show * np.tanh(cell), cell


def _log_softmax(logits: Floats) -> Floats:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
