import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_models.checkpoint import load_network, read_checkpoint, save_checkpoint
from kws_models.nn.cells import CELLS
from kws_models.nn.config import ModelConfig
from kws_models.nn.frontend import MELS
from kws_models.nn.network import Network
from kws_models.nn.scorer import STEP_PENALTY, chain_values
from kws_runtime.errors import ModelError
from kws_runtime.keywords.tables import START

SMALL = {"hidden": 16, "feed_forward": 8, "speller": 8, "embedding": 4}
FEATURES = torch.rand(2, 24, MELS, generator=torch.Generator().manual_seed(0)) * 20


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("residual", [True, False])
def test_pieces_equal_the_whole(cell, residual):
    network = Network(ModelConfig(cell, layers=2, residual=residual, **SMALL)).eval()
    state, pieces = None, []
    for piece in FEATURES.split(2, 1):
        embeddings, _, state = network(piece, state)
        pieces.append(embeddings)
    torch.testing.assert_close(torch.cat(pieces, 1), network(FEATURES).embeddings, atol=1e-4, rtol=0)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("bidirectional", [True, False])
def test_only_a_bidirectional_stack_hears_the_future(cell, bidirectional):
    network = Network(ModelConfig(cell, bidirectional=bidirectional, **SMALL)).eval()
    changed = FEATURES.clone()
    changed[:, 12:] = 0
    assert torch.equal(network(FEATURES).phones[:, :6], network(changed).phones[:, :6]) != bidirectional


@pytest.mark.parametrize("dropout", ["input_dropout", "output_dropout", "recurrent_dropout"])
def test_dropout_acts_only_in_training(dropout):
    network = Network(ModelConfig(**SMALL, **{dropout: 0.5}))
    assert not torch.equal(network(FEATURES).phones, network(FEATURES).phones)
    assert torch.equal(network.eval()(FEATURES).phones, network(FEATURES).phones)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 3), st.integers(3, 7), st.integers(0, 1000))
def test_the_recurrence_finds_the_cheapest_path(states, steps, seed):
    logits = torch.randn(steps, 2 * states, generator=torch.Generator().manual_seed(seed)) * 3
    entering, staying = np.split(logits.sigmoid().numpy() + STEP_PENALTY, 2, 1)
    cheapest = min(
        sum(
            entering[step, state] + staying[step + 1 : end, state].sum()
            for state, (step, end) in enumerate(itertools.pairwise([*entries, steps]))
        )
        for entries in itertools.combinations(range(steps), states)
    )
    sources = torch.tensor([states, *range(states - 1)])
    values = chain_values(logits, sources, torch.zeros(states))
    assert START - values[-1][-1].item() == pytest.approx(cheapest, abs=1e-4)


@pytest.mark.parametrize(
    "wrong", [{"cell": "rnn"}, {"hidden": 0}, {"layers": 99}, {"cell": "conv-gru", "hidden": 30}, {"convolutions": ()}]
)
def test_impossible_shapes_are_refused(wrong):
    with pytest.raises(ModelError):
        ModelConfig(**wrong)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


def test_a_checkpoint_that_states_no_frame_has_the_short_one():
    network, contents = read_checkpoint("aligner")
    assert "frame_ms" not in contents["shape"] and network.shape.frame_length == 1920


def test_checkpoints_round_trip_and_never_run_code(tmp_path):
    network, path = Network(ModelConfig(**SMALL)).eval(), tmp_path / "model.pt"
    save_checkpoint(path, network)
    assert torch.equal(load_network(path)(FEATURES).phones, network(FEATURES).phones)
    save_checkpoint(path, network, format_version=2)
    with pytest.raises(ModelError, match="newer"):
        load_network(path)
    save_checkpoint(path, network, extra=Payload(str(tmp_path / "ran")))
    with pytest.raises(ModelError, match="damaged"):
        load_network(path)
    assert not (tmp_path / "ran").exists()
