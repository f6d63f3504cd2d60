"""Runs whole processes for the benchmarks, and prints their tables."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

KG_LNN = Path(sys.executable).with_name("kg-lnn")


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float  # peak resident memory
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.1f} GB"


def data_folder() -> Path:
    if "KG_LNN_DATA" not in os.environ:
        sys.exit("Set KG_LNN_DATA to the folder of public graphs; docs/figures.md lists them.")
    return Path(os.environ["KG_LNN_DATA"])


def split(graph: str, name: str) -> Path:
    return next((data_folder() / graph).glob(f"{name}.tsv*"))


def run(*arguments: object) -> Run:
    """Runs one kg-lnn command, start-up included."""
    began = time.perf_counter()
    with subprocess.Popen([KG_LNN, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"kg-lnn {arguments[0]} failed")
    bytes_in_unit = 1 if sys.platform == "darwin" else 1024
    return Run(time.perf_counter() - began, usage.ru_maxrss * bytes_in_unit / 1e9, output)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, each row as soon as it is measured."""
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
