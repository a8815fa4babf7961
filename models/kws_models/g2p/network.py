"""The letter-to-sound network as it is trained, and its conversion to the file that the runtime reads."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from kws_runtime.files import replacing
from kws_runtime.g2p.en.letter_to_sound import FORMAT_VERSION, LETTERS
from kws_runtime.phones import Phones


class G2pNetwork(nn.Module):
    def __init__(self, sounds: list[Phones], width: int = 192) -> None:
        super().__init__()
        self.sound_names = [" ".join(sound) for sound in sounds]
        letter_width, local_width = width // 6, width * 2 // 3
        self.letters = nn.Embedding(len(LETTERS), letter_width)
        self.near = nn.Linear(5 * letter_width, local_width)
        self.wider = nn.Linear(3 * local_width, local_width)
        self.shortcut = nn.Linear(local_width, width)
        self.encoder = nn.LSTM(local_width, width)
        self.sounds = nn.Embedding(len(sounds) + 1, width)
        self.decoder = nn.LSTM(width, width)
        self.output = nn.Linear(width, len(sounds))
        self.dropout = nn.Dropout(0.1)
        nn.init.normal_(self.sounds.weight, std=0.3)

    def forward(self, letters: Tensor, sounds: Tensor) -> Tensor:
        """Logits for each letter's sound, given the true sounds after it. Both inputs are (letters, words)."""
        local = self.near(_windows(self.letters(letters), 5)).relu()
        local = self.dropout(local + self.wider(_windows(local, 3)).relu())
        encoded = self.shortcut(local) + self.encoder(local)[0]
        following = torch.cat([sounds[1:], torch.full_like(sounds[:1], len(self.sound_names))])
        decoded = self.decoder((encoded + self.sounds(following).to(encoded.dtype)).flip(0))[0].flip(0)
        return self.output(self.dropout(decoded + encoded))

    def save(self, path: Path) -> None:
        matrices = {name: np.atleast_2d(weight.detach().numpy()) for name, weight in self._runtime_weights().items()}
        scales = [np.abs(matrix).max(axis=1, keepdims=True) / 127 for matrix in matrices.values()]
        values = [np.round(matrix / scale) for matrix, scale in zip(matrices.values(), scales, strict=True)]
        with replacing(path) as scratch:
            np.savez(
                scratch,
                format_version=FORMAT_VERSION,
                sounds=self.sound_names,
                names=list(matrices),
                shapes=[matrix.shape for matrix in matrices.values()],
                values=np.concatenate(values, axis=None).astype(np.int8),
                scales=np.concatenate(scales, axis=None),
            )

    def _runtime_weights(self) -> dict[str, Tensor]:
        stored = self.state_dict()
        weights = {name: stored[f"{name}.weight"] for name in ("letters", "sounds")}
        for name in ("near", "wider", "shortcut", "output"):
            weights[name], weights[f"{name}.bias"] = stored[f"{name}.weight"].T, stored[f"{name}.bias"]
        for name in ("encoder", "decoder"):
            weights[f"{name}.input"] = stored[f"{name}.weight_ih_l0"].T
            weights[f"{name}.input.bias"] = stored[f"{name}.bias_ih_l0"] + stored[f"{name}.bias_hh_l0"]
            weights[f"{name}.hidden"] = stored[f"{name}.weight_hh_l0"].T
        return weights


def _windows(rows: Tensor, width: int) -> Tensor:
    padded = nn.functional.pad(rows, (0, 0, 0, 0, width // 2, width // 2))
    return torch.cat([padded[shift : shift + len(rows)] for shift in range(width)], dim=2)
