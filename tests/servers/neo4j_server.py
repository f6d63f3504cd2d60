"""Neo4j Community on loopback, with authentication on and all reporting off.

Run this file to get a throw-away server for trying things by hand. KG_LNN_NEO4J_VERSION picks another release.
"""

import os
import secrets
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import java
import neo4j

VERSION = os.environ.get("KG_LNN_NEO4J_VERSION", "5.26.30")
_RELEASE = tuple(map(int, VERSION.split(".")[:2]))


class Neo4jServer:
    def __init__(self, home: Path, *, port: int | None = None, heap: str = "1g") -> None:
        self.home, self.port, self.heap = home, port or java.free_port(), heap
        self.uri, self.password = f"bolt://127.0.0.1:{self.port}", secrets.token_hex(8)
        self.is_read_only = False  # from the next start

    @property
    def environment(self) -> dict[str, str]:
        return {"NEO4J_URI": self.uri, "NEO4J_USERNAME": "neo4j", "NEO4J_PASSWORD": self.password}

    def driver(self, password: str | None = None) -> neo4j.Driver:
        auth = "neo4j", password or self.password
        return neo4j.GraphDatabase.driver(
            self.uri, auth=auth, telemetry_disabled=True, notifications_min_severity="OFF"
        )

    def start(self) -> None:
        """After `kill`, starts again on the same data."""
        first = not (self.home / "data").exists()
        settings = "".join(f"{name}={value}\n" for name, value in self._settings().items())
        (self.home / "neo4j.conf").write_text(settings)
        arguments = [
            f"-Xmx{self.heap}",
            "-XX:+UseParallelGC",
            *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.nio", "java.io", "sun.nio.ch")),
            "-Dio.netty.tryReflectionSetAccessible=true",
            *("-cp", java.class_path(f"org.neo4j:neo4j:{VERSION}")),
            "org.neo4j.server." + ("Neo4jCommunity" if _RELEASE >= (2026, 1) else "CommunityEntryPoint"),
            *(f"--home-dir={self.home}", f"--config-dir={self.home}", "--console-mode"),
        ]
        self._process = java.launch(arguments, self.home, self._set_password if first else self._answers)

    def kill(self) -> None:
        java.kill(self._process)

    def __enter__(self) -> "Neo4jServer":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _settings(self) -> dict[str, str]:
        settings = {
            "server.default_listen_address": "127.0.0.1",
            "server.bolt.listen_address": f"127.0.0.1:{self.port}",
            "server.bolt.advertised_address": f"127.0.0.1:{self.port}",
            "server.databases.default_to_read_only": str(self.is_read_only).lower(),
            "server.http.enabled": "false",
            "server.https.enabled": "false",
            "server.memory.pagecache.size": "384m",
            "db.tx_log.preallocate": "false",
            "dbms.security.auth_enabled": "true",
            "dbms.usage_report.enabled": "false",
            "client.allow_telemetry": "false",
        }
        # A setting that the release does not know stops it from starting.
        if _RELEASE >= (2025, 11):
            settings["dbms.fleet_manager.enabled"] = "false"
        if _RELEASE >= (2026, 2):
            settings["db.query.default_language"] = "CYPHER_25"
        if _RELEASE >= (2026, 5):
            settings["server.fleet_discovery.enabled"] = "false"
        return settings

    def _set_password(self) -> bool:
        with suppress(neo4j.exceptions.DriverError), self.driver("neo4j") as driver:
            with driver.session(database="system") as session:
                change = "ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $new"
                session.run(change, new=self.password).consume()
            return True
        return False

    def _answers(self) -> bool:
        with suppress(neo4j.exceptions.GqlError), self.driver() as driver, driver.session() as session:
            session.run("RETURN 1").consume()
            return True
        return False


def main() -> None:
    if java.missing_tools():
        sys.exit(f"Install {' and '.join(java.missing_tools())} first.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as home,
        Neo4jServer(Path(home)) as server,
    ):
        print(f"Neo4j {VERSION} is running until Ctrl-C, which also drops its data. In another shell:\n")
        print("export", *(f"{name}={value}" for name, value in server.environment.items()), flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
