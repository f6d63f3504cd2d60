"""Drives AnyBURL 23-1, given its jar: learning, and ranking with its own default aggregation."""

import os
from collections.abc import Sequence
from pathlib import Path

from measuring import Run, run_program, split

from kg_lnn.connectors import read

_ANSWERS = 100
# The settings that AnyBURL's authors recommend.
_FOR_GRAPH = {"wn18rr": {"MAX_LENGTH_CYCLIC": 5}}


class AnyBurl:
    def __init__(self, jar: Path, graph: str, folder: Path) -> None:
        self._jar, self._graph, self._folder = jar, graph, folder
        self._facts = {name: list(read(split(graph, name))) for name in ("train", "valid", "test")}
        # Its rule parser takes a name of one character for a variable, so every entity gets a prefix.
        for name, facts in self._facts.items():
            (folder / f"{name}.txt").write_text("".join(f"e{h}\t{r}\te{t}\n" for h, r, t in facts), "utf-8")

    def learn(self, snapshots: Sequence[int]) -> Run:
        settings = {"PATH_OUTPUT": self._folder / "rules", "SNAPSHOTS_AT": ",".join(map(str, snapshots))}
        return self._run("Learn", settings | _FOR_GRAPH.get(self._graph, {}))

    def rules(self, seconds: int) -> Path:
        return self._folder / f"rules-{seconds}"

    def mrr(self, rules: Path) -> float:
        """Filtered, for heads and tails. An answer outside its top 100 counts as 0."""
        output = self._folder / "answers"
        splits = {"PATH_VALID": self._folder / "valid.txt", "PATH_TEST": self._folder / "test.txt"}
        self._run("Apply", {**splits, "PATH_RULES": rules, "PATH_OUTPUT": output, "TOP_K_OUTPUT": _ANSWERS})
        lines, total = output.read_text("utf-8").splitlines(), 0.0
        for fact, heads, tails in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
            for answer, listed in zip(fact.split()[::2], (heads, tails), strict=True):
                ranked = listed.split()[1::2]
                total += 1 / (1 + ranked.index(answer)) if answer in ranked else 0
        return total / (2 * len(self._facts["test"]))

    def _run(self, program: str, settings: dict[str, object]) -> Run:
        settings = {"PATH_TRAINING": self._folder / "train.txt", "WORKER_THREADS": os.cpu_count(), **settings}
        path = self._folder / "settings.properties"
        path.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
        # It exits with 1 when it has finished learning.
        return run_program(
            ["java", "-cp", self._jar, f"de.unima.ki.anyburl.{program}", path], statuses=(0, 1)
        )
