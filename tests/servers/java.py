"""Fetches a Java server with Maven, and runs it on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kg-lnn" / "servers"
JAVA = str(Path(os.environ["JAVA_HOME"], "bin", "java")) if os.environ.get("JAVA_HOME") else "java"
_SECONDS_TO_START = 240
_MAVEN, _PLUGIN = ("mvn", "--batch-mode", "--quiet"), "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>test</groupId><artifactId>server</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>"""
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"


def missing_tools() -> list[str]:
    return [tool for tool in (JAVA, "mvn") if not shutil.which(tool)]


def class_path(*artifacts: str) -> str:
    """The jars of `group:artifact:version` and all that they need, fetched once."""
    folder = CACHE / artifacts[0].replace(":", "-")
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as draft:
            dependencies = "".join(_DEPENDENCY.format(*artifact.split(":")) for artifact in artifacts)
            Path(draft, "pom.xml").write_text(_POM.format(dependencies))
            options = ["-DincludeScope=runtime", "-DoutputDirectory=jars", "-Dmdep.prependGroupId=true"]
            subprocess.run([*_MAVEN, f"{_PLUGIN}:copy-dependencies", *options], cwd=draft, check=True)
            Path(draft, "jars").rename(folder)
    return str(folder / "*")


def artifact(name: str) -> str:
    """The one file of `group:artifact:version[:packaging]`, fetched once."""
    folder = CACHE / name.replace(":", "-")
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as draft:
            options = [f"-Dartifact={name}", f"-DoutputDirectory={draft}/files"]
            subprocess.run([*_MAVEN, f"{_PLUGIN}:copy", *options], cwd=draft, check=True)
            Path(draft, "files").rename(folder)
    return str(next(folder.iterdir()))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def launch(arguments: list[str], home: Path, is_ready: Callable[[], bool]) -> subprocess.Popen:
    log = home / "server.log"
    with log.open("ab") as output:
        process = subprocess.Popen([JAVA, *arguments], cwd=home, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + _SECONDS_TO_START
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.25)
    except BaseException:
        kill(process)
        raise
    return process


def kill(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()
