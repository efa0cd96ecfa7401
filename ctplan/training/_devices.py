"""Choosing where torch computes, and with which random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def check_device(name: str) -> torch.device:
    """Refuse a device that this machine lacks, before any work is done."""
    try:
        return torch.empty(0, device=name).device
    # A build of torch without CUDA reports that by a failed assertion.
    except (AssertionError, ImportError, RuntimeError) as error:
        raise ValueError(
            f"torch cannot use device={name!r} here. Use device='cpu', or install a "
            "build of torch for that device."
        ) from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make torch's random numbers repeatable, and restore its state afterwards."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield
