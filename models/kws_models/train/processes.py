"""Training in several processes under `torchrun`. In one process, all of this does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn

from kws_runtime.errors import KwsError


@contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """Join the other processes, and yield this one's device. `device_name` is "auto", "cpu" or "cuda"."""
    if device_name == "cuda" and not torch.cuda.is_available():
        raise KwsError("PyTorch finds no GPU. Install its CUDA build, or use --device cpu.")
    on_gpu = device_name == "cuda" or (device_name == "auto" and torch.cuda.is_available())
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield device
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def from_first(value: object) -> object:
    """The first process's `value`, since only its disk need hold the run's checkpoint."""
    box = [value]
    if distributed.is_initialized():
        distributed.broadcast_object_list(box)
    return box[0]


def average_gradients(parameters: list[nn.Parameter]) -> None:
    if not distributed.is_initialized():
        return
    gradients = [weight.grad for weight in parameters if weight.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    distributed.all_reduce(flat)
    for gradient, total in zip(gradients, flat.split([gradient.numel() for gradient in gradients]), strict=True):
        gradient.copy_(total.view(gradient.shape) / distributed.get_world_size())
