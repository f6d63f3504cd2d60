"""Eclipse RDF4J's server on loopback, with two repositories in memory. One of them reasons by RDFS."""

from contextlib import suppress
from pathlib import Path

import java
import requests
from sparql_tools import Endpoint

_SERVER, _JETTY = (
    "org.eclipse.rdf4j:rdf4j-http-server:5.0.3:war",
    "org.eclipse.jetty:jetty-runner:9.4.57.v20241219",
)
_CONFIGURATION = """
@prefix config: <tag:rdf4j.org,2023:config/> .
[] a config:Repository ; config:rep.id "{}" ;
  config:rep.impl [ config:rep.type "openrdf:SailRepository" ; config:sail.impl {} ] .
"""
_MEMORY = '[ config:sail.type "openrdf:MemoryStore" ]'
_SAILS = {
    "plain": _MEMORY,
    "reasoning": f'[ config:sail.type "rdf4j:SchemaCachingRDFSInferencer" ; config:delegate {_MEMORY} ]',
}


class Rdf4jServer:
    def __init__(self, home: Path) -> None:
        self.home, self.port = home, java.free_port()
        self._root = f"http://127.0.0.1:{self.port}"
        self.url = f"{self._root}/repositories"

    def __enter__(self) -> "Rdf4jServer":
        arguments = [
            *(f"-Dorg.eclipse.rdf4j.appdata.basedir={self.home}", f"-Djava.io.tmpdir={self.home}", "-Xmx1g"),
            *(
                "-jar",
                java.artifact(_JETTY),
                "--host",
                "127.0.0.1",
                "--port",
                str(self.port),
                java.artifact(_SERVER),
            ),
        ]
        self._process = java.launch(arguments, self.home, self._answers)
        for name, sail in _SAILS.items():
            text, headers = _CONFIGURATION.format(name, sail), {"Content-Type": "text/turtle"}
            requests.put(f"{self.url}/{name}", text, headers=headers, timeout=60).raise_for_status()
        return self

    def __exit__(self, *_: object) -> None:
        java.kill(self._process)

    def _answers(self) -> bool:
        with suppress(requests.ConnectionError):
            return requests.get(f"{self._root}/protocol", timeout=120).ok
        return False


class Rdf4jEndpoint(Endpoint):
    """It shows only asserted triples. A plain `Endpoint` at its URL gives entailments too."""

    def select(self, query: str) -> list[dict[str, str]]:
        return Endpoint(f"{self.url}?infer=false").select(query)

    def add(self, text: str) -> None:
        Endpoint(f"{self.url}/statements").add(text)

    def update(self, text: str) -> None:
        Endpoint(f"{self.url}/statements").update(text)

    def contents(self) -> list[str]:
        return Endpoint(f"{self.url}/statements?infer=false").contents()
