"""A real Ray cluster of two nodes on loopback, with no dashboard and no usage statistics."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import java
import pytest

import kg_lnn
from kg_lnn import KgLnnError


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Ray then binds to loopback and does not look for the machine's own address.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        pytest.importorskip("ray", reason="needs Ray: install the extra ray")
        from ray.cluster_utils import Cluster

        # Even with the dashboard and usage statistics off, this process would probe cloud metadata addresses.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        node = {"num_cpus": 1, "object_store_memory": 100_000_000, "node_ip_address": "127.0.0.1"}
        cluster = Cluster(
            initialize_head=True, head_node_args={**node, "include_dashboard": False, "no_monitor": True}
        )
        try:
            cluster.add_node(**node)
            yield cluster.address
        finally:
            cluster.shutdown()


def test_a_cluster_learns_the_same_bytes_and_infers_the_same_facts(address, family_files, cli):
    cli("learn", "family.tsv", "-o", "spread.json", "--ray", address)
    assert Path("spread.json").read_bytes() == Path("rules.json").read_bytes()
    inferring = "infer", "rules.json", "family.tsv", "--explain"
    assert cli(*inferring, "--ray", address).stdout == cli(*inferring).stdout


def test_workers_open_an_index_themselves(address, family_files, cli):
    cli("index", "family.tsv", "-o", "index")
    cli("learn", "index", "-o", "spread.json", "--ray", address, "--target", "uncle")
    assert kg_lnn.load("spread.json").rules() == kg_lnn.load("rules.json").rules("uncle")
    assert (
        cli("infer", "rules.json", "index", "--ray", address).stdout
        == cli("infer", "rules.json", "index").stdout
    )


def test_a_client_address_gives_the_same_model(address, family_graph, family_model):
    pytest.importorskip("grpc", reason="needs Ray's client: install the extra ray")
    port = java.free_port()
    options = ["--mode=legacy", "--host=127.0.0.1", f"--port={port}", f"--address={address}"]
    with subprocess.Popen(
        [sys.executable, "-m", "ray.util.client.server", *options], stderr=subprocess.DEVNULL
    ) as server:
        try:
            with socket.socket() as probe:
                while server.poll() is None and probe.connect_ex(("127.0.0.1", port)):
                    time.sleep(0.25)
            model = kg_lnn.learn(family_graph, ray=f"ray://127.0.0.1:{port}")
        finally:
            server.kill()
    assert model._learned == family_model._learned


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker in /proc")
def test_the_model_is_the_same_when_a_worker_is_killed(address, family_graph, family_model):
    killed, finished = [], threading.Event()

    def descendants(pid):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield int(child)
                yield from descendants(child)

    def kill_a_busy_worker():
        while not killed and not finished.is_set():
            time.sleep(0.02)
            try:
                busy = [
                    pid
                    for pid in descendants(os.getpid())
                    if b"ray::_run" in Path(f"/proc/{pid}/cmdline").read_bytes()
                ]
            except OSError:
                continue
            for pid in busy[:1]:
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    try:
        model = kg_lnn.learn(family_graph, ray=address)
    finally:
        finished.set()
        killer.join()
    assert killed
    assert model._learned == family_model._learned


def test_a_missing_cluster_or_extra_is_named(address, family_graph, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(KgLnnError, match="cannot connect to Ray"):
            kg_lnn.learn(family_graph, ray=f"127.0.0.1:{closed.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(KgLnnError, match=r"pip install '\.\[ray\]'"):
        kg_lnn.learn(family_graph, ray=address)
