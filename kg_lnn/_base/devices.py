"""Choosing a torch device, and tensor idioms that work on any."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .errors import KgLnnError

_SPARE_ON_CPU = 4 * 10**9


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise KgLnnError(f"device must be 'auto', 'cpu' or 'cuda', not {name!r}")
    available = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not available:
        raise KgLnnError("device 'cuda' was asked for, but torch finds no CUDA GPU")
    return torch.device("cuda", torch.cuda.current_device()) if available else torch.device("cpu")


def free_bytes(device: torch.device) -> int:
    """What torch holds in its cache is free too. A CPU is taken to have a fixed amount to spare."""
    if device.type == "cpu":
        return _SPARE_ON_CPU
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def to_device(array: ArrayLike, device: torch.device) -> Tensor:
    """Always a copy in torch's own aligned memory, since BLAS may round differently at other addresses."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device, copy=True)


def spans(first: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """Lists the ranges `first[i] : first[i] + length[i]` end to end, as the range i and the value."""
    owner = torch.repeat_interleave(length)
    shift = first - (length.cumsum(0) - length)
    return owner, torch.arange(len(owner), device=first.device) + shift[owner]
