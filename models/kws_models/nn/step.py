"""The whole graph for one stream: samples in, a score for each keyword out, and all state explicit."""

import torch
from torch import Tensor, nn

from kws_models.nn.acoustic import States
from kws_models.nn.frontend import LogMel
from kws_models.nn.network import Network
from kws_models.nn.scorer import chain_values


class Stream(nn.Module):
    """Takes any whole number of frames. Export traces it on one."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.front_end, self.network = LogMel(), network

    def initial_state(self, states: int) -> States:
        acoustic = self.network.acoustic.initial_state(1)
        return {"overlap": self.front_end.initial_state(), **acoustic, "paths": torch.zeros(states)}

    def forward(self, samples: Tensor, tables: dict[str, Tensor], state: States) -> tuple[dict[str, Tensor], States]:
        """The outputs and the next state. `scores` and `peaks` are each frame's, end to end."""
        features, overlap = self.front_end(samples, state["overlap"])
        acoustic = {name: value for name, value in state.items() if name not in ("overlap", "paths")}
        encoding, acoustic = self.network.acoustic(features[None], acoustic)
        logits = self.network.embedding(encoding) @ tables["weights"]
        paths = chain_values(logits, tables["sources"], state["paths"])
        count = self.network.shape.steps_a_frame
        peaks = [torch.cat(paths[at : at + count]).view(count, -1).amax(0) for at in range(0, len(paths), count)]
        scores = torch.cat([self._scores(peak, tables["ends"], tables["cutoffs"]) for peak in peaks])
        outputs = {"scores": scores, "encoding": encoding, "peaks": torch.cat(peaks)}
        return outputs, {"overlap": overlap, **acoustic, "paths": paths[-1]}

    def _scores(self, paths: Tensor, ends: Tensor, cutoffs: Tensor) -> Tensor:
        margins = nn.functional.embedding(ends, paths.view(-1, 1)) - cutoffs[..., None]
        return (margins.amax((1, 2)) * self.network.slope).sigmoid()
