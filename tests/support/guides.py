"""Runs the code in a page of the manual, as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests/samples"


def output_of(*command, **options) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "PATH": path}, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow(page, **runners) -> str:
    """Returns all that was printed. A block that one of the `runners` takes must give something."""
    printed = []
    for language, code in re.findall(
        r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.M | re.S
    ):
        if language in runners:
            assert runners[language](code), code
        else:
            command = {"sh": ["bash", "-eo", "pipefail"], "python": [sys.executable]}[language]
            printed.append(output_of(*command, "-c", code))
    return "".join(printed)
