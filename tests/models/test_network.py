import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_models.checkpoint import FORMAT_VERSION, load_network, save_checkpoint
from kws_models.nn.cells import CELLS
from kws_models.nn.config import ModelConfig
from kws_models.nn.frontend import MELS
from kws_models.nn.network import Network
from kws_models.nn.scorer import path_values
from kws_models.nn.stream import Stream
from kws_models.nn.widening import with_phones
from kws_runtime.errors import ModelError
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.budgets import NO_CEILING, STEP_PENALTY
from kws_runtime.keywords.tokens import tokenise_variants
from kws_runtime.phones import ENGLISH_PHONES, PHONES

SMALL = {"hidden": 16, "feed_forward": 8, "keyword_encoder": 8, "embedding": 4}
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
    goes_on = (torch.arange(states) > 0).float()
    sources = (torch.arange(states) - 1).clamp(min=0)
    values = path_values(logits[None], torch.zeros(states), sources, NO_CEILING * goes_on, goes_on)
    assert -values[0, -1, -1].item() == pytest.approx(cheapest, abs=1e-4)


def tables_of(network, *phrases):
    tables = network.tables([tokenise_variants(pronounce(phrase), network.config.phones) for phrase in phrases])
    return {name: torch.from_numpy(table) for name, table in tables.inputs().items()}


def whole_margins(tables, logits):
    """(batch, steps, keywords)"""
    values = path_values(logits, *(tables[name] for name in ("credits", "sources", "ceilings", "debt_rates")))
    return (values[..., tables["ends"]] - tables["cutoffs"]).amax(3)


@pytest.mark.parametrize("steps_a_call", [1, 7, 42])
def test_training_scores_whole_sequences_as_a_stream_does(steps_a_call):
    torch.manual_seed(0)
    network = Network(ModelConfig(**SMALL)).eval()
    tables, embeddings = tables_of(network, "read the tomato", "read it", "no"), 20 * torch.randn(3, 42, 4)
    stream = Stream(network)
    for embedding, expected in zip(embeddings, whole_margins(tables, embeddings @ tables["weights"]), strict=True):
        state, margins = stream.initial_state(len(tables["sources"]))["scorer"], []
        for piece in embedding.split(steps_a_call):
            outputs, state = stream.scorer(tables | {"embedding": piece}, state)
            margins.append(outputs["margins"].view(-1, 3))
        torch.testing.assert_close(torch.cat(margins), expected)


@pytest.mark.parametrize("missing", [(1, 2), (3, 4), (10, 11)], ids=["first", "inner", "last"])
def test_the_other_words_cannot_pay_for_a_missing_one(missing):
    def margin(slack, unsaid):
        network = Network(ModelConfig(**SMALL, word_slack=slack))
        with torch.no_grad():
            network.keyword_encoder.allowances.weight.zero_()
            network.keyword_encoder.allowances.bias.fill_(0.2)
        tables = tables_of(network, "go my smart up")
        # Every state is free to enter and dear to stay in, but for the two of the word that is not said.
        entering = torch.full_like(tables["credits"], -20).index_fill(0, torch.tensor(unsaid).long(), 20)
        return whole_margins(tables, torch.cat([entering, torch.full_like(entering, 20)]).expand(1, 20, -1)).max()

    assert margin(0.2, ()) > 0 > margin(0.2, missing)
    assert margin(8.0, missing) > 0  # as it would be with no budgets


def test_more_phones_begin_as_their_nearest_english_ones():
    narrow = Network(ModelConfig(**SMALL, phones=ENGLISH_PHONES, slots=2)).eval()
    wide = with_phones(narrow, PHONES)
    assert wide.config.phones == PHONES and not wide.training
    old, new = (each(FEATURES).phones.split(each.config.phone_heads, 2) for each in (narrow, wide))
    tap, d = PHONES.index("DX"), PHONES.index("D")
    for before, after, parts in zip(old, new, (2, 1, 1, 1), strict=True):
        torch.testing.assert_close(after[..., : before.shape[2]], before)
        torch.testing.assert_close(
            after[..., 1 + parts * tap :][..., :parts], before[..., 1 + parts * d :][..., :parts]
        )
    torch.testing.assert_close(*(tables_of(each, "/P E1 RR O0/")["weights"] for each in (wide, narrow)))
    torch.testing.assert_close(with_phones(wide, ENGLISH_PHONES).state_dict(), narrow.state_dict())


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


def test_checkpoints_round_trip_and_never_run_code(tmp_path):
    network, path = Network(ModelConfig(**SMALL)).eval(), tmp_path / "model.pt"
    save_checkpoint(path, network)
    assert torch.equal(load_network(path)(FEATURES).phones, network(FEATURES).phones)
    save_checkpoint(path, network, format_version=FORMAT_VERSION + 1)
    with pytest.raises(ModelError, match="newer"):
        load_network(path)
    save_checkpoint(path, network, extra=Payload(str(tmp_path / "ran")))
    with pytest.raises(ModelError, match="damaged"):
        load_network(path)
    assert not (tmp_path / "ran").exists()
