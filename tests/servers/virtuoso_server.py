"""Virtuoso Open Source on loopback. /sparql-auth takes updates, behind a Digest login."""

import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import java
import requests
from requests.auth import HTTPDigestAuth
from sparql_tools import EX, Endpoint

PROGRAM = shutil.which("virtuoso-t")
_CONFIGURATION = """[Database]
DatabaseFile = test.db
ErrorLogFile = test.log
[Parameters]
ServerPort = 127.0.0.1:{sql_port}
DisableUnixSocket = 1
NumberOfBuffers = 20000
MaxQueryMem = 500M
CaseMode = 2
[HTTPServer]
ServerPort = 127.0.0.1:{port}
ServerThreads = 10
MaxKeepAlives = 10
[SPARQL]
ResultSetMaxRows = 20000
"""
_SECONDS_TO_START = 120


class VirtuosoServer:
    user = password = "dba"  # those of every new database

    def __init__(self, home: Path) -> None:
        self.home, self.port = home, java.free_port()
        self.url = f"http://127.0.0.1:{self.port}/sparql-auth"

    def __enter__(self) -> "VirtuosoServer":
        (self.home / "test.ini").write_text(_CONFIGURATION.format(port=self.port, sql_port=java.free_port()))
        self._process = subprocess.Popen(
            [PROGRAM, "+foreground", "+configfile", "test.ini"], cwd=self.home, stderr=subprocess.DEVNULL
        )
        deadline = time.monotonic() + _SECONDS_TO_START
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(requests.ConnectionError):
                requests.get(self.url, timeout=30)
                return self
            time.sleep(0.25)
        self.__exit__()
        raise RuntimeError(f"Virtuoso did not start:\n{(self.home / 'test.log').read_text()[-3000:]}")

    def __exit__(self, *_: object) -> None:
        java.kill(self._process)


class VirtuosoEndpoint(Endpoint):
    """Virtuoso keeps every triple in a named graph, and some graphs for itself."""

    _OURS = f'FILTER(STRSTARTS(STR(?g), "{EX}") || STRSTARTS(STR(?g), "urn:kg-lnn:"))'

    def __init__(self, server: VirtuosoServer) -> None:
        super().__init__(server.url)
        self._auth = HTTPDigestAuth(server.user, server.password)

    def emptied(self) -> "VirtuosoEndpoint":
        for row in self.select(f"SELECT DISTINCT ?g {{ GRAPH ?g {{ ?s ?p ?o }} {self._OURS} }}"):
            self.update(f"DROP SILENT GRAPH <{row['g']}>")
        return self

    def add(self, text: str) -> None:
        """The lines are all of the graph `data`."""
        triples = text.replace(f" <{EX}data> .\n", " .\n").encode()
        url = self.url.replace("sparql-auth", "sparql-graph-crud-auth")
        headers = {"Content-Type": "text/turtle"}
        answer = requests.post(
            url, triples, params={"graph": f"{EX}data"}, headers=headers, auth=self._auth, timeout=600
        )
        assert answer.ok, answer.text

    def contents(self) -> list[str]:
        rows = self.select(f"SELECT * {{ GRAPH ?g {{ ?s ?p ?o }} {self._OURS} }}")
        return sorted(" ".join(row[part] for part in "spog") for row in rows)
