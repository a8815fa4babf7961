import numpy as np
import pytest
import torch

from kws_models.corpus.store import PHONE, STARTS, Corpus
from kws_models.nn.cells import CELLS
from kws_models.train.batches import Batches
from kws_models.train.crops import CropSampler
from kws_models.train.loop import Run
from kws_models.train.negatives import EDITED, SAID, STAND_INS, SWAPPED, swap_word
from kws_models.train.recipe import RECIPES, Data, read_recipe
from kws_runtime.errors import KwsError
from kws_runtime.keywords.tokens import AFTER, BEFORE, FIRST_PHONE

QUICK = (
    "model.hidden=16",
    "model.feed_forward=16",
    "model.keyword_encoder=16",
    "training.batch=6",
    "training.crop_seconds=1.5",
)


@pytest.fixture(autouse=True)
def brief_validation(monkeypatch):
    monkeypatch.setattr("kws_models.train.loop.VALIDATION_BATCHES", 1)


def start(corpus, folder, *overrides):
    return Run(read_recipe(RECIPES / "tiny.toml", QUICK + overrides), Corpus(corpus), folder, torch.device("cpu"))


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.slow
def test_each_cell_learns(cell, tiny_corpus, tmp_path):
    run = start(tiny_corpus, tmp_path, f"model.cell={cell}", "training.steps=25", "training.learning_rate=0.03")
    before = run.validate()["unit"]
    run.train()
    assert run.validate()["unit"] < before - 0.3


@pytest.mark.slow
def test_a_resumed_run_equals_an_unbroken_one(tiny_corpus, tmp_path, monkeypatch):
    settings = ("training.steps=6", "training.save_every=3", "model.recurrent_dropout=0.1")
    unbroken, broken = (start(tiny_corpus, tmp_path / name, *settings) for name in "ab")
    unbroken.train()
    learn = broken._learn
    monkeypatch.setattr(broken, "_learn", lambda state: learn(state) if broken.step < 4 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        broken.train()
    resumed = start(tiny_corpus, tmp_path / "b", *settings)
    assert resumed.step == 3
    resumed.train()
    torch.testing.assert_close(resumed.network.state_dict(), unbroken.network.state_dict(), atol=0, rtol=0)
    assert start(tiny_corpus, tmp_path / "b", *settings).step == 6
    with pytest.raises(KwsError, match="another model"):
        start(tiny_corpus, tmp_path / "b", "model.layers=2")


@pytest.mark.slow
def test_a_run_can_start_from_a_checkpoint_with_the_same_layers(tiny_corpus, tmp_path):
    first = start(tiny_corpus, tmp_path / "a", "training.steps=2")
    first.train()
    setting = f"training.start_from={tmp_path / 'a/last.pt'}"
    second = start(tiny_corpus, tmp_path / "b", setting, "model.delay_ms=160")
    assert second.step == 0
    torch.testing.assert_close(second.network.state_dict(), first.network.state_dict())
    with pytest.raises(KwsError, match="other layers"):
        start(tiny_corpus, tmp_path / "b", setting, "model.hidden=24")
    with pytest.raises(KwsError, match="earlier stage first"):
        start(tiny_corpus, tmp_path / "b", f"training.start_from={tmp_path / 'none.pt'}")


@pytest.mark.slow
def test_speechless_crops_have_sound_and_no_labels(tiny_corpus):
    batch = Batches(Corpus(tiny_corpus), Data(speechless=0.25), held_out=False).draw(np.random.default_rng(0), 24, 3.2)
    assert not batch.alignments[:6].any() and batch.alignments[6:].any()
    assert batch.features[:6].mean() > batch.features[6:].mean() / 2


@pytest.mark.slow
def test_a_swap_changes_only_an_inner_word():
    def words(*phones):
        return np.array([(phone, 0, not index, 0) for word in phones for index, phone in enumerate(word)], np.uint8)

    random, phrase, corpus = np.random.default_rng(0), words((1, 2), (3, 4), (5,)), words((7,), (8, 9))
    swaps = {tuple(swap_word(random, phrase, corpus)[:, 0].tolist()) for _ in range(100)}
    assert swaps == {(1, 2, 5), (1, 2, 7, 5), (1, 2, 8, 9, 5)}


@pytest.mark.slow
def test_a_student_moves_towards_its_teacher(tiny_corpus, tmp_path):
    only_taught = ("training.teacher=aligner", "training.distillation=1", "training.keywords=0")
    run = start(tiny_corpus, tmp_path, *only_taught, "training.steps=25", "training.learning_rate=0.03")
    before = run.validate()["unit"]
    run.train()
    assert run.validate()["unit"] < before - 0.3


@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.slow
def test_crops_never_cross_the_split(held_out, tiny_corpus):
    corpus = Corpus(tiny_corpus)
    sampler = CropSampler(corpus, held_out, {})
    other_side = np.repeat(
        *zip(*((item.held_out != held_out, item.frames) for item in corpus.speech.recordings), strict=True)
    )
    sampler._features = np.where(other_side[:, None, None], 255, np.ones_like(sampler._features))
    assert 0 < sampler.draw(np.random.default_rng(0), 200, 160, 0.5).power.max() < 10


@pytest.mark.slow
def test_trials_are_said_exactly_when_they_claim(tiny_corpus):
    batches, random = Batches(Corpus(tiny_corpus), Data(), held_out=False), np.random.default_rng(0)
    batch = batches.draw(random, 24, 3.2)
    trials = batches.trials(random, batch, 12)
    assert batch.features.isfinite().all() and (trials.end_frame >= 0).sum() > 24 and trials.edits.any()
    for row, alignment in enumerate(batch.alignments):
        spoken = bytes(alignment[alignment[:, STARTS] > 0, PHONE])
        for chain in np.flatnonzero(trials.last_state[row]):
            start = trials.last_state[row, :chain].max(initial=0)
            first, *tokens, last = trials.tokens[
                row, start + (start > 0) : trials.last_state[row, chain] + 1, 0
            ].tolist()
            phones = [token - FIRST_PHONE + 1 for token in tokens]
            assert (first, last) == (BEFORE, AFTER)
            assert (trials.end_frame[row, chain] >= 0) == (trials.edits[row, chain] == 0)
            # This chain's words are said, but with too long a pause between them.
            is_interrupted = chain == SAID + EDITED + SWAPPED + STAND_INS
            assert (bytes(phones) in spoken) == (trials.edits[row, chain] == 0 or is_interrupted)


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_recipes_read_as_windows_saves_them(path, encoding, tmp_path):
    (tmp_path / "saved.toml").write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_recipe(tmp_path / "saved.toml") == read_recipe(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[model]\nhiden = 3", "Did you mean hidden"),
        ('[training]\nsteps = "many"', "training.steps must be int"),
        ("[training]\nsteps = 0", "above 0"),
        ("[data]\nspeechless = 5", "under 1"),
        ("[model]\nword_slack = -1", "from 0 to 8"),
        ("[training", "not valid TOML"),
        ("model = 3", "must be a table"),
    ],
)
def test_mistakes_in_a_recipe_are_named(text, cause, tmp_path):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(KwsError, match=cause):
        read_recipe(tmp_path / "recipe.toml")
