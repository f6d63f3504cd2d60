"""Runs CUDA code on the CPU, and fails wherever a real GPU would for a tensor on the wrong device.

Where there is a real GPU, the code runs on that, and only its free memory is simulated.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, IS_REAL = torch.device("cuda", 0), torch.cuda.is_available()
_Tensor = torch.Tensor
_INDEXING = (_Tensor.__getitem__, _Tensor.__setitem__)
_MAY_MIX = (_Tensor.copy_, torch._has_compatible_shallow_copy_type, _Tensor.data.__set__)
_READS_BACK = (
    _Tensor.cpu,
    _Tensor.item,
    _Tensor.tolist,
    _Tensor.__int__,
    _Tensor.__float__,
    _Tensor.__bool__,
)
_UNKNOWN_SIZE = (_Tensor.nonzero, _Tensor.unique, torch.unique, _Tensor.unique_consecutive)


def _on_gpu(tensor):
    return tensor.is_cuda or getattr(tensor.untyped_storage(), "on_gpu", False)


def _is_gpu(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


def _marked(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, _Tensor):
            tensor.untyped_storage().on_gpu = True
    return result


class WatchedGpu(TorchFunctionMode):
    """Memory that belongs to the GPU carries a mark. `operations` and `waits` count its work.

    `peak` is the most elements in a result, and `faults` how often one was too large.
    """

    operations = waits = faults = peak = 0
    largest = math.inf

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, _Tensor)]
        on_gpu = any(map(_on_gpu, tensors))
        if function is _Tensor.to and (any(map(_is_gpu, args[1:])) or _is_gpu(kwargs.get("device"))):
            if IS_REAL:
                return function(*args, **kwargs)
            return args[0] if on_gpu else _marked(args[0].clone())
        if _is_gpu(kwargs.get("device")) and not IS_REAL:
            return _marked(function(*args, **{**kwargs, "device": "cpu"}))
        if not on_gpu:
            return function(*args, **kwargs)
        if function == _Tensor.device.__get__:
            return GPU
        if function in (_Tensor.numpy, _Tensor.__array__):
            raise TypeError("a GPU tensor cannot become a numpy array")
        self.waits += function in _READS_BACK or function in _UNKNOWN_SIZE
        self.waits += function is torch.repeat_interleave and kwargs.get("output_size") is None
        if function is _Tensor.cpu:
            return args[0].cpu().clone()
        if function in _INDEXING and _on_gpu(args[0]):
            tensors = [value for value in args[2:] if isinstance(value, _Tensor)]
        if function not in _MAY_MIX and any(tensor.dim() and not _on_gpu(tensor) for tensor in tensors):
            raise RuntimeError(f"{function.__name__} got tensors on two devices")
        result = function(*args, **kwargs)
        if isinstance(result, _Tensor) and result._base is None:
            self.operations += 1
            self.peak = max(self.peak, result.numel())
            if result.numel() > self.largest:
                self.faults += 1
                raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return result if IS_REAL else _marked(result)


@contextmanager
def watched_gpu(largest=math.inf, free=10**9):
    """It holds for the calling thread and for the work that it gives to pools.

    A result of more than `largest` elements runs out of memory, although the GPU reports `free` bytes.
    """
    mode, submit = WatchedGpu(), ThreadPoolExecutor.submit
    mode.largest = largest

    def in_mode(function, *arguments, **options):
        with mode:
            return function(*arguments, **options)

    with (
        mock.patch.multiple(torch.cuda, is_available=lambda: True, current_device=lambda: 0),
        mock.patch.object(torch.accelerator, "current_accelerator", lambda **_: None),
        mock.patch.multiple(
            torch.cuda,
            mem_get_info=lambda _: (free, free),
            memory_reserved=lambda _: 0,
            memory_allocated=lambda _: 0,
        ),
        mock.patch.object(ThreadPoolExecutor, "submit", lambda pool, *a, **k: submit(pool, in_mode, *a, **k)),
        mode,
    ):
        yield mode
