"""Samples to log-mel features, in operators that every ONNX target has."""

import librosa
import numpy as np
import torch
from torch import Tensor, nn

from kws_runtime.steps import SAMPLE_RATE

# A window of 31 ms. Its two factors are coprime, so its DFT is two small matmuls
# with nothing between them (the Good-Thomas algorithm): an eighth of the work of one dense matmul.
ROWS, COLUMNS = 16, 31
WINDOW = ROWS * COLUMNS  # samples
KEPT = COLUMNS // 2 + 1  # columns of the spectrum; for real input, the others mirror these
HOP = 320  # samples between windows: 20 ms
MELS = 40
# The lowest filter starts above the bins that a DC offset reaches.
LOW_HZ, HIGH_HZ = 65.0, 7600.0
# About the power that 16-bit rounding leaves in a filter. Features are log(1 + power / FLOOR), so silence is 0.
FLOOR = 1e-7


def mel_filters(warp: float = 1.0) -> np.ndarray:
    """(MELS, bins) triangular filters. A `warp` above 1 moves voices up, as a shorter vocal tract does."""
    filters = librosa.filters.mel(
        sr=SAMPLE_RATE, n_fft=WINDOW, n_mels=MELS, fmin=LOW_HZ, fmax=HIGH_HZ, htk=True, norm=None
    )
    bins = np.arange(filters.shape[1])
    knee = 0.7 * bins[-1]
    heard_as = np.interp(bins, [0, knee / warp, bins[-1]], [0, knee, bins[-1]])
    return np.stack([np.interp(heard_as, bins, row) for row in filters])


def front_end_parameters() -> dict[str, object]:
    """The front end in textbook terms: ln(1 + filters @ |rfft(window × samples)|²), every `hop` samples."""
    window, filters = librosa.filters.get_window("hann", WINDOW), mel_filters() / FLOOR
    return {"hop": HOP, "window": window.round(7).tolist(), "filters": filters.round().astype(int).tolist()}


class LogMel(nn.Module):
    """One stream's front end. Its state is the samples that the next window shares with the last."""

    order: Tensor
    window: Tensor
    row_transform: Tensor
    column_transform: Tensor
    filters: Tensor

    def __init__(self, hop: int = HOP, warp: float = 1.0) -> None:
        super().__init__()
        self.hop = hop
        row, column = np.arange(ROWS), np.arange(COLUMNS)
        kept = np.arange(KEPT)
        order = ((row[:, None] * COLUMNS + column * ROWS) % WINDOW).ravel()
        self.register_buffer("order", torch.from_numpy(order), persistent=False)

        along_rows = np.exp(-2j * np.pi * np.outer(column, kept) / COLUMNS)
        along_columns = np.exp(-2j * np.pi * np.outer(row, row) / ROWS)
        of_real_and_imaginary = np.stack([along_columns, 1j * along_columns], -1).reshape(ROWS, 2 * ROWS)

        filters = np.zeros((ROWS, len(kept), MELS))
        for frequency, weights in enumerate(mel_filters(warp).T):
            stored = frequency if frequency % COLUMNS in kept else WINDOW - frequency
            filters[stored % ROWS, stored % COLUMNS] = weights / FLOOR

        constants = {
            "window": librosa.filters.get_window("hann", WINDOW)[order],
            "row_transform": np.hstack([along_rows.real, along_rows.imag]),
            "column_transform": np.vstack([of_real_and_imaginary.real, of_real_and_imaginary.imag]),
            "filters": filters.reshape(-1, MELS),
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.from_numpy(value).float(), persistent=False)

    def initial_state(self) -> Tensor:
        return torch.zeros(WINDOW - self.hop)

    def forward(self, samples: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        """A whole number of hops of samples to (windows, MELS) features and the next overlap."""
        signal = torch.cat([overlap, samples])
        positions = torch.arange(0, samples.shape[0], self.hop)[:, None] + self.order
        windows = signal.gather(0, positions.view(-1)).view(-1, WINDOW) * self.window
        spectrum = self.column_transform @ (windows.view(-1, COLUMNS) @ self.row_transform).view(-1, 2 * ROWS, KEPT)
        power = torch.add(*(spectrum * spectrum).view(-1, 2 * ROWS * KEPT).chunk(2, 1))
        return torch.addmm(torch.ones(MELS), power, self.filters).log(), signal[self.hop - WINDOW :]
