"""The stages of the graph for one stream, from samples to scores. Each takes any number of steps and its state."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from kws_models.nn.acoustic import States
from kws_models.nn.frontend import LogMel
from kws_models.nn.network import Network
from kws_models.nn.scorer import candidates, step_gains
from kws_runtime.keywords.tables import NO_PATH

Tensors = Sequence[Tensor]
# From state, one step of each sequence and constants, to the next state and then the step's outputs.
Step = Callable[..., Tensors]


def scan(step: Step, state: Tensors, sequences: Tensors, constants: Tensors, like: Tensors) -> Tensors:
    """The last state, and then the steps' outputs, stacked. For export, `like` gives one step's shapes."""
    history: list[Tensors] = []
    for inputs in zip(*sequences, strict=True):
        results = step(*state, *inputs, *constants)
        state, history = results[: len(state)], [*history, results[len(state) :]]
    return *state, *map(torch.stack, zip(*history, strict=True))


def score_step(
    values: Tensor, ages: Tensor, entering: Tensor, staying: Tensor, sources: Tensor, *tables: Tensor
) -> Tensors:
    """Each path also counts the steps since it left its chain's first state."""
    ceilings, debt_rates, ticks, ends = tables
    entered, stayed = candidates(values, entering, staying, sources, ceilings, debt_rates)
    # Arithmetic in place of `where`, which onnxruntime runs several times as slowly.
    values, ages = entered.maximum(stayed), ages + ticks + (entered > stayed).float() * (ages.gather(1, sources) - ages)
    return values, ages, values.gather(1, ends), ages.gather(1, ends)


class Stream(nn.Module):
    def __init__(self, network: Network, scan: Callable[..., Tensors] = scan) -> None:
        super().__init__()
        self.log_mel, self.network, self.scan = LogMel(), network, scan

    def initial_state(self, states: int) -> dict[str, States]:
        """By stage."""
        return {
            "front_end": {"overlap": self.log_mel.initial_state()},
            "acoustic_model": self.network.acoustic.initial_state(1),
            "scorer": {"paths": torch.zeros(1, states), "path_ages": torch.zeros(1, states)},
        }

    def front_end(self, given: dict[str, Tensor], state: States) -> tuple[dict[str, Tensor], States]:
        features, overlap = self.log_mel(given["samples"], state["overlap"])
        return {"features": features}, {"overlap": overlap}

    def acoustic_model(self, given: dict[str, Tensor], state: States) -> tuple[dict[str, Tensor], States]:
        encoding, state = self.network.acoustic(given["features"][None], state)
        return {"encoding": encoding, "embedding": self.network.embedding(encoding)}, state

    def scorer(self, given: dict[str, Tensor], state: States) -> tuple[dict[str, Tensor], States]:
        """Its outputs have a value for each keyword, step after step."""
        gains = step_gains((given["embedding"] @ given["weights"])[:, None], given["credits"])
        tables = [given[name][None] for name in ("sources", "ceilings", "debt_rates")]
        constants = *tables, tables[2].sign(), given["ends"].view(1, -1)
        # State starts as zeros, which must not fire.
        values = state["paths"] + (state["paths"] == 0).float() * NO_PATH
        values, ages, *finals = self.scan(
            score_step, (values, state["path_ages"]), gains, constants, constants[-1:] * 2
        )
        by_chain, chain_ages = (final.view(-1, *given["cutoffs"].shape) for final in finals)
        by_chain = by_chain - given["cutoffs"]
        best = by_chain.argmax(2, keepdim=True)
        margins, start_lag = by_chain.gather(2, best).view(-1), self.network.config.start_lag
        outputs = {"margins": margins, "scores": (margins * self.network.slope).sigmoid()}
        return outputs | {"ages": chain_ages.gather(2, best).view(-1) + start_lag}, {"paths": values, "path_ages": ages}

    def forward(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        """All that the stages make of `samples` and the tables, from a cold start."""
        for stage, state in self.initial_state(len(given["sources"])).items():
            given = given | getattr(self, stage)(given, state)[0]
        return given
