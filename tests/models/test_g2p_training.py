from itertools import product

import numpy as np
import pytest
import torch

from kws_models.g2p.alignment import align
from kws_models.g2p.held_out import measure, split
from kws_models.g2p.lexicon import read_cmudict, write_lexicon
from kws_models.g2p.network import G2pNetwork
from kws_models.g2p.training import train
from kws_runtime.errors import ModelError
from kws_runtime.g2p.en.guessing import guess
from kws_runtime.g2p.en.letter_to_sound import LETTERS, LetterToSound
from kws_runtime.g2p.en.lexicon import HEADER, LEXICON_PATH

TOY_SOUNDS = {"b": ("B",), "d": ("D",), "x": ("K", "S"), "a": ("AE1",), "i": ("IH1",), "e": ()}
TOY_WORDS = [
    ("".join(letters), tuple(phone for letter in letters for phone in TOY_SOUNDS[letter]))
    for length in (3, 4)
    for letters in product(TOY_SOUNDS, repeat=length)
    if letters[0] != "e" and len(set(letters)) == length
]


def test_cmudict_becomes_a_sorted_lexicon(tmp_path):
    source = tmp_path / "cmudict.dict"
    source.write_text(
        "up AH1 P\nin IH0 N\nin(2) IH1 N # stressed\n\nin. IH1 N CH\nb. B IY1\njr. JH UW1 N Y ER0\n"
        "in-up IH1 N AH2 P\nup-in Y UW1 P IH0 N\n"
    )
    write_lexicon(read_cmudict(source), tmp_path / "lexicon.txt")
    assert (tmp_path / "lexicon.txt").read_text().splitlines() == [
        HEADER,
        "b\tB IY1",
        "b.\tB IY1",
        "in\tIH0 N\tIH1 N",
        "jr\tJH UW1 N Y ER0",
        "up\tAH1 P",
        "up-in\tY UW1 P IH0 N",
    ]


def test_alignment_finds_silent_and_double_letters():
    aligned = align(TOY_WORDS)
    assert len(aligned) == len(TOY_WORDS)
    assert all(sounds == [TOY_SOUNDS[letter] for letter in word] for word, sounds in aligned)


@pytest.mark.slow
def test_a_trained_model_reads_words_it_never_saw(tmp_path):
    seen = [entry for index, entry in enumerate(TOY_WORDS) if index % 10]
    train(align(seen), epochs=150, width=48).save(tmp_path / "model.npz")
    model = LetterToSound(tmp_path / "model.npz")
    assert [(word, model.sound_out(word)[0][0]) for word, _ in TOY_WORDS[::10]] == TOY_WORDS[::10]


def test_the_runtime_scores_as_the_network_does(tmp_path):
    torch.manual_seed(0)
    sounds = [("B",), ("D",), ("K",), ("S",), ("AE1",)]
    network = G2pNetwork(sounds, width=24).eval()
    network.save(tmp_path / "model.npz")
    letters = torch.tensor([[LETTERS.index(letter)] for letter in "zorblat"])
    for phones, score in LetterToSound(tmp_path / "model.npz").sound_out("zorblat"):
        chosen = torch.tensor([[sounds.index((phone,))] for phone in phones])
        expected = network(letters, chosen).log_softmax(2).gather(2, chosen[..., None]).sum()
        assert score == pytest.approx(expected.item(), abs=0.02)


def test_a_model_of_another_version_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", format_version=0)
    with pytest.raises(ModelError, match="another version"):
        LetterToSound(tmp_path / "model.npz")


def test_errors_count_against_the_nearest_pronunciation():
    truth = {"ab": [("EY1", "B"), ("AE1", "B")], "bad": [("B", "AE1", "D")]}
    guesses = {"ab": [("AE0", "B")], "bad": [("B", "D"), ("B", "AE1", "D")]}
    assert measure(guesses.get, truth) == (1 / 2, 1 / 5, 1, 0)


def test_the_bundled_guesser_reads_most_held_out_words():
    rows = (line.split("\t") for line in LEXICON_PATH.read_text().splitlines()[1:])
    entries, held_out = split({word: [tuple(way.split()) for way in ways] for word, *ways in rows})
    assert not held_out.keys() & dict(entries).keys()
    errors = measure(guess, dict(list(held_out.items())[::10]))
    assert errors.words < 0.3
    assert errors.phones < 0.075
