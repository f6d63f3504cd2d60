"""Choosing a torch device, keeping within its memory, and tensor idioms that work on any."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .errors import KgLnnError

_Result = TypeVar("_Result")
_SPARE_ON_CPU = 4 * 10**9
_FIRST_USE = threading.Lock()


def tried_gpu() -> str:
    """torch's name for the current GPU, which is tried out first."""
    if not torch.cuda.is_available():
        raise KgLnnError("device 'cuda' was asked for, but torch finds no CUDA GPU")
    try:
        device = torch.device("cuda", torch.cuda.current_device())
        with _FIRST_USE:
            _try_out(device)
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise KgLnnError(
            f"device 'cuda' was asked for, but torch {torch.__version__} cannot compute on this GPU ({cause}); "
            "use device 'cpu', or a free GPU that this build of torch supports"
        ) from error
    return str(device)


@cache
def _try_out(device: torch.device) -> None:
    """torch also finds cards that it has no kernels for, and its first linalg call fails if two threads make it."""
    torch.linalg.inv(torch.ones(1, 1, device=device) + 1).item()


@contextmanager
def must_fit(what: str) -> Iterator[None]:
    """For work that cannot be divided."""
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise too_large(what) from None


def too_large(what: str) -> KgLnnError:
    return KgLnnError(f"{what} does not fit in the GPU's free memory; free some, or use device 'cpu'")


def in_halves(work: Callable[[slice], _Result], count: int, one: str) -> list[_Result]:
    """The results of `work` for slices that cover 0..count in order, at first a single one.

    A slice that runs out of device memory is done again as two halves, so `work` must change nothing before it
    can no longer fail. The finished slices are kept.

    Raises:
        KgLnnError: A single item does not fit. `one` names it.
    """
    results, waiting = [], [slice(0, count)]
    while waiting:
        part = waiting.pop()
        try:
            results.append(work(part))
        # The error holds the failed work's tensors, so the halves must run outside this block.
        except torch.cuda.OutOfMemoryError:
            if part.stop - part.start <= 1:
                raise too_large(one) from None
            middle = (part.start + part.stop) // 2
            waiting += [slice(middle, part.stop), slice(part.start, middle)]
    return results


def free_bytes(device: torch.device) -> int:
    """What torch holds in its cache is free too. A CPU is taken to have a fixed amount to spare."""
    if device.type == "cpu":
        return _SPARE_ON_CPU
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def to_device(array: ArrayLike, device: torch.device) -> Tensor:
    """Always a copy in torch's own aligned memory, since BLAS may round differently at other addresses."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device, copy=True)


def spans(first: Tensor, length: Tensor, total: int | None = None) -> tuple[Tensor, Tensor]:
    """Lists the ranges `first[i] : first[i] + length[i]` end to end, as the range i and the value.

    Giving the `total` of the lengths spares a wait for the device.
    """
    owner = torch.repeat_interleave(length, output_size=total)
    shift = first - (length.cumsum(0) - length)
    return owner, torch.arange(len(owner), device=first.device) + shift[owner]


def sums_in_order(values: Tensor, lengths: Tensor) -> Tensor:
    """The sum of each run of `lengths[i]` rows, from first to last. `index_add` has no fixed order on a GPU."""
    if not len(values):
        return values.sum(0, keepdim=True).expand(len(lengths), *values.shape[1:])
    # With a second dimension, CUDA gives each run to one thread. Without, it adds in a tree.
    sums = torch.segment_reduce(values.view(len(values), -1), "sum", lengths=lengths, unsafe=True)
    return sums.view(-1, *values.shape[1:])
