import subprocess
import sys

import pytest
import torch

# Each process takes its half of one batch.
SCRIPT = """
import torch
from kws_models.train import processes

with processes.joined("cpu"):
    model, rows = torch.load("given.pt", weights_only=False)
    model[:2](rows.chunk(2)[processes.rank()]).square().mean().backward()
    processes.average_gradients(list(model.parameters()))
    gradients = [weight.grad for weight in model.parameters()]
    torch.save((gradients, processes.from_first(f"from {processes.rank()}")), f"{processes.rank()}.pt")
"""


@pytest.mark.slow
def test_two_processes_get_the_gradients_of_the_whole_batch(tmp_path):
    torch.manual_seed(0)
    # The last layer is not used, as the keyword encoder is not in an aligner.
    model, rows = torch.nn.Sequential(*(torch.nn.Linear(n, n + 1) for n in (3, 4, 5))), torch.randn(8, 3)
    torch.save((model, rows), tmp_path / "given.pt")
    (tmp_path / "half.py").write_text(SCRIPT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--standalone"]
    subprocess.run([*torchrun, "--local-addr", "127.0.0.1", "half.py"], cwd=tmp_path, check=True, timeout=300)
    model[:2](rows).square().mean().backward()
    for rank in range(2):
        gradients, shared = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(gradients, [weight.grad for weight in model.parameters()])
        assert shared == "from 0"
