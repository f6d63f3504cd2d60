"""Runs CUDA code on the CPU, and fails wherever a real GPU would for a tensor on the wrong device."""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from kg_lnn._learning import learner

GPU = torch.device("cuda", 0)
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
_UNKNOWN_SIZE = (_Tensor.nonzero, _Tensor.unique, torch.unique, torch.repeat_interleave)


def _on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _is_gpu(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


def _marked(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, _Tensor):
            tensor.untyped_storage().on_gpu = True
    return result


class FakeGpu(TorchFunctionMode):
    """Memory that belongs to the GPU carries a mark. `operations` and `waits` count its work."""

    operations = waits = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, _Tensor)]
        on_gpu = any(map(_on_gpu, tensors))
        if function is _Tensor.to and (any(map(_is_gpu, args[1:])) or _is_gpu(kwargs.get("device"))):
            return args[0] if on_gpu else _marked(args[0].clone())
        if _is_gpu(kwargs.get("device")):
            return _marked(function(*args, **{**kwargs, "device": "cpu"}))
        if not on_gpu:
            return function(*args, **kwargs)
        if function == _Tensor.device.__get__:
            return GPU
        if function in (_Tensor.numpy, _Tensor.__array__):
            raise TypeError("a GPU tensor cannot become a numpy array")
        self.waits += function in _READS_BACK or function in _UNKNOWN_SIZE
        if function is _Tensor.cpu:
            return args[0].clone()
        if function in _INDEXING and _on_gpu(args[0]):
            tensors = [value for value in args[2:] if isinstance(value, _Tensor)]
        if function not in _MAY_MIX and any(tensor.dim() and not _on_gpu(tensor) for tensor in tensors):
            raise RuntimeError(f"{function.__name__} got tensors on two devices")
        result = function(*args, **kwargs)
        self.operations += isinstance(result, _Tensor) and result._base is None
        return _marked(result)


@contextmanager
def fake_gpu():
    """It holds for the calling thread and the learner's worker, but not their helpers, so learn with `threads=1`."""
    mode, learn_target = FakeGpu(), learner.learn_target

    def learn_in_mode(*arguments):
        with mode:
            return learn_target(*arguments)

    with (
        mock.patch.multiple(torch.cuda, is_available=lambda: True, current_device=lambda: 0),
        mock.patch.object(torch.accelerator, "current_accelerator", lambda **_: None),
        mock.patch.multiple(
            torch.cuda,
            mem_get_info=lambda _: (10**9, 10**9),
            memory_reserved=lambda _: 0,
            memory_allocated=lambda _: 0,
        ),
        mock.patch.object(learner, "learn_target", learn_in_mode),
        mode,
    ):
        yield mode
