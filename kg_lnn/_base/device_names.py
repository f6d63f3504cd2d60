"""The names of devices, which can be read without importing torch."""

from .errors import KgLnnError

DEVICES = ("auto", "cpu", "cuda")


def means_gpu(name: str) -> bool:
    """Only "cuda" does: "auto" is the CPU until a GPU is measured to be right and faster."""
    if name not in DEVICES:
        raise KgLnnError(f"device must be 'auto', 'cpu' or 'cuda', not {name!r}")
    return name == "cuda"
