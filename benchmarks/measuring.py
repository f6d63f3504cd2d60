"""Runs whole processes for the benchmarks, and prints their tables."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    return run_program([KG_LNN, *arguments])


def run_program(command: Sequence[object], statuses: Sequence[int] = (0,)) -> Run:
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"{command[0]} {command[1]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - began, peak / 1e9, output)


def warm_up(folder: Path) -> None:
    """Compiles the kernels, if they are not cached yet."""
    train, model = split("countries-s1", "train"), folder / "model.json"
    run("learn", train, "-o", model)
    run("infer", model, train)


def evaluate(model: Path, graph: str) -> Any:
    train, valid, test = (split(graph, name) for name in ("train", "valid", "test"))
    return json.loads(run("evaluate", model, train, "--test", test, "--known", valid, "--json").output)


def plot(curves: Mapping[str, Mapping[str, Sequence[tuple[float, float]]]], x_title: str, path: str) -> None:
    """A panel for each graph, and in it a line of (x, MRR) for each program."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2 * len(curves), 3.2), layout="constrained")
    for axes, (graph, lines) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        for program, points in sorted(lines.items(), reverse=True):
            axes.plot(*zip(*points, strict=True), marker="o", label=program)
        axes.set(title=graph, xlabel=x_title, ylabel="test MRR", xlim=(0, None))
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, each row as soon as it is measured."""
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
