"""From recordings and text to a detection, through the commands."""

import json
import subprocess
import sys

import pytest
import torch

from support.commands import run_kws
from support.corpus import speak

pytestmark = pytest.mark.slow

RECIPE = """
[model]
hidden = 64
feed_forward = 0
keyword_encoder = 48
[data]
snr_db = [25, 40]
[training]
steps = 350
batch = 16
crop_seconds = 2.0
learning_rate = 0.012
guided_steps = 250
[calibration]
phrases = 48
hours = 0.1
"""


def test_corpus_pretrain_export_detect(tiny_corpus, tmp_path):
    (tmp_path / "recipe.toml").write_text(RECIPE)
    trained = run_kws("pretrain", "recipe.toml", "--corpus", tiny_corpus, cwd=tmp_path, timeout=400)
    assert trained.returncode == 0, trained.stderr
    model = tmp_path / "runs" / "recipe" / "model.onnx"
    # Half a minute of training separates the two clips widely, but calibrates only roughly.
    exported = run_kws("export", "kitchen table", "--model", model, "-s", 0.98, "-o", tmp_path / "table.onnx")
    assert exported.returncode == 0, exported.stderr

    said, other = speak("kitchen table", tmp_path / "said.wav"), speak("thank you for the book", tmp_path / "other.wav")
    detected = run_kws("detect", "-k", tmp_path / "table.onnx", "--json", said, other)
    events = [json.loads(line) for line in detected.stdout.splitlines()]
    assert [(event["file"], event["keyword"]) for event in events] == [(str(said), "kitchen table")]


def test_two_processes_train_one_model(tiny_corpus, tmp_path):
    (tmp_path / "recipe.toml").write_text("[model]\nhidden = 16\n[training]\nsteps = 3\nbatch = 4\nkeywords = 0\n")
    arguments = ["pretrain", "recipe.toml", "--corpus", str(tiny_corpus), "--device", "cpu", "-o"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--standalone"]
    subprocess.run([*torchrun, "--local-addr", "127.0.0.1", "-m", "kws", *arguments, "two"], cwd=tmp_path, check=True)
    assert run_kws(*arguments, "one", cwd=tmp_path).returncode == 0
    one, two = (torch.load(tmp_path / name / "last.pt") for name in ("one", "two"))
    assert one["step"] == two["step"] == 3
    assert len((tmp_path / "two" / "log.jsonl").read_text().splitlines()) == 1
    # The first process saw the same crops as the lone one, so any difference is the second's gradients.
    assert not torch.equal(one["weights"]["phone_head.weight"], two["weights"]["phone_head.weight"])


def test_training_without_a_corpus_says_how_to_make_one(tmp_path):
    result = run_kws("pretrain", "tiny", "--corpus", tmp_path)
    assert result.returncode == 1 and "kws corpus" in result.stderr and "Traceback" not in result.stderr
