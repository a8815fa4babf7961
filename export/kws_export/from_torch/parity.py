"""Checking that a model, stepped as a stream is, gives what PyTorch gives on the whole sequence."""

from typing import NamedTuple

import numpy as np
import torch

from kws_export.verify.probe import probe_signal
from kws_models.nn.network import Network
from kws_models.nn.stream import Stream
from kws_runtime.errors import ModelError
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.set import Keyword, KeywordSet
from kws_runtime.keywords.tokens import tokenise_variants
from kws_runtime.model.file import Model
from kws_runtime.stepper import Stepper
from kws_runtime.steps import STEP_LENGTH

STEPS = 2000
PHRASES = ("read the tomato", "zorblat", "open the garden gate", "no")
# Debts multiply, and with them any error. Margins under this score 0 whatever they are.
LOWEST_MARGIN = -3.0


class Tolerance(NamedTuple):
    """At every step."""

    encoding: float  # RMS; its values have an RMS of 1
    margins: float  # in any one. A wrong sound costs about 1


# What rounding to 7-bit weights and 8-bit inputs may cause.
INT8 = Tolerance(0.35, 0.6)


@torch.no_grad()
def check_parity(network: Network, model: Model, steps: int = STEPS, tolerance: Tolerance = INT8) -> None:
    ways = {Keyword(phrase): pronounce(phrase) for phrase in PHRASES}
    signal = probe_signal(steps * STEP_LENGTH)
    tables = network.tables([tokenise_variants(each, network.config.phones) for each in ways.values()])
    given = {"samples": signal, **tables.inputs()}
    expected = Stream(network).eval()({name: torch.from_numpy(array) for name, array in given.items()})

    widths = {"margins": len(ways), "scores": len(ways), "encoding": network.config.hidden}
    audio, rows = np.zeros((1, STEP_LENGTH), np.float32), {n: np.zeros((1, w), np.float32) for n, w in widths.items()}
    stepper = Stepper(KeywordSet.from_pronunciations(model, ways).open(["margins", "encoding"]), audio, rows)
    wanted = {name: expected[name].view(steps, -1).numpy() for name in widths}
    for step, audio[0] in enumerate(signal.reshape(steps, -1)):
        stepper.run(1)
        margins = rows["margins"].clip(LOWEST_MARGIN) - wanted["margins"][step].clip(LOWEST_MARGIN)
        scores = rows["scores"] - (torch.from_numpy(rows["margins"]) * network.slope).sigmoid().numpy()
        errors = {
            "encoding": (np.sqrt(np.square(rows["encoding"] - wanted["encoding"][step]).mean()), tolerance.encoding),
            "margins": (np.abs(margins).max(), tolerance.margins),
            "scores": (np.abs(scores).max(), 1e-3),
        }
        for name, (error, allowed) in errors.items():
            if not error <= allowed:
                raise ModelError(
                    f"The graph's {name} differ from PyTorch's by {error:.3g} at step {step}, where {allowed} is "
                    "allowed. Nothing was exported."
                )
