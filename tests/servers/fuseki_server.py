"""Apache Jena Fuseki on loopback, with its data in memory.

/ds keeps its default graph apart from the named ones, and in /union the default graph is their union.
/private is /ds behind a password.
"""

import secrets
from contextlib import suppress
from pathlib import Path

import java
import requests

_ARTIFACTS = "org.apache.jena:jena-fuseki-main:5.6.0", "org.apache.logging.log4j:log4j-slf4j2-impl:2.25.2"
_CONFIGURATION = """
PREFIX : <urn:test:>
PREFIX fuseki: <http://jena.apache.org/fuseki#>
PREFIX ja: <http://jena.hpl.hp.com/2005/11/Assembler#>
PREFIX tdb2: <http://jena.apache.org/2016/tdb#>

:plain a ja:MemoryDataset .
:merged a tdb2:DatasetTDB2 ; tdb2:location "--mem--" ; tdb2:unionDefaultGraph true .

[] a fuseki:Service ; fuseki:name "ds" ; fuseki:dataset :plain ; fuseki:endpoint
  [ fuseki:operation fuseki:query ], [ fuseki:operation fuseki:update ], [ fuseki:operation fuseki:gsp-rw ],
  [ fuseki:operation fuseki:query ; fuseki:name "query" ], [ fuseki:operation fuseki:query ; fuseki:name "sparql" ],
  [ fuseki:operation fuseki:update ; fuseki:name "update" ] .
[] a fuseki:Service ; fuseki:name "union" ; fuseki:dataset :merged ; fuseki:endpoint
  [ fuseki:operation fuseki:query ], [ fuseki:operation fuseki:update ], [ fuseki:operation fuseki:gsp-rw ] .
[] a fuseki:Service ; fuseki:name "private" ; fuseki:dataset :plain ; fuseki:allowedUsers "ann" ; fuseki:endpoint
  [ fuseki:operation fuseki:query ], [ fuseki:operation fuseki:update ] .
"""


class FusekiServer:
    def __init__(self, home: Path, *, heap: str = "3g") -> None:
        self.home, self.port, self.heap = home, java.free_port(), heap
        self.url = f"http://localhost:{self.port}"
        self.user, self.password = "ann", secrets.token_hex(8)

    def __enter__(self) -> "FusekiServer":
        (self.home / "config.ttl").write_text(_CONFIGURATION)
        (self.home / "passwords").write_text(f"{self.user}: {self.password}\n")
        arguments = [
            *(f"-Xmx{self.heap}", "-XX:+UseParallelGC", "-cp", java.class_path(*_ARTIFACTS)),
            "org.apache.jena.fuseki.main.cmds.FusekiMainCmd",
            *("--localhost", "--no-cors", "--quiet", f"--port={self.port}"),
            *("--config=config.ttl", "--passwd=passwords", "--auth=basic"),
        ]
        self._process = java.launch(arguments, self.home, self._answers)
        return self

    def __exit__(self, *_: object) -> None:
        java.kill(self._process)

    def _answers(self) -> bool:
        with suppress(requests.ConnectionError):
            return requests.post(f"{self.url}/ds", {"query": "ASK {}"}, timeout=30).ok
        return False
