"""Random sequences of runs, reviews, edits, changes, kills, overlaps and undoing, against a plain model of a job.

KG_LNN_SEQUENCES is how many to run on each store.
"""

import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from unittest import mock

import pytest
from lived_in import BY_HAND, BY_Q, BY_R, BY_VALUE, MODEL, lived_in
from store_tools import review_of

from kg_lnn import KgLnnError
from kg_lnn.connectors import _lease, enrich, undo
from kg_lnn.connectors._databases import open_store
from kg_lnn.connectors._neo4j import claim, connection
from kg_lnn.connectors._neo4j import store as neo4j_store
from kg_lnn.connectors._sparql import client
from kg_lnn.connectors._sparql import store as sparql_store
from kg_lnn.connectors._stores import StoreOptions

NODES, OWNERS, STEPS = "abcde", ("default", "other"), 12
GUARDS = {"max_total": [2, 5], "max_per_node": [1, 3], "approved_only": [True], "targets": [["p"], ["u"]]}


class KilledError(Exception):
    pass


@contextmanager
def killed_at(moment):
    """The run dies just before or just after some write, and from then on no request of its own arrives."""
    moments, main, is_dead = iter(range(moment)), threading.current_thread(), threading.Event()

    def pass_a_moment():
        if is_dead.is_set() or (threading.current_thread() is main and next(moments, None) is None):
            is_dead.set()
            raise KilledError

    def mortal(owner, name):
        def write(*arguments, real=getattr(owner, name)):  # noqa: B008
            pass_a_moment()
            result = real(*arguments)
            pass_a_moment()
            return result

        return mock.patch.object(owner, name, write)

    with (
        mortal(client.Client, "update"),
        mortal(connection.Connection, "write"),
        mortal(claim.Neo4jClaim, "_try_once"),
    ):
        yield


@dataclass
class Job:
    guards: dict = field(default_factory=dict)
    decisions: dict = field(default_factory=dict)  # by fact or rule

    def told(self, options, decisions):
        guards = {name: value for name, value in self.guards.items() if name not in options.get("forget", ())}
        guards |= {name: value for name, value in options.items() if name in GUARDS}
        return Job(
            guards, {about: word for about, word in (self.decisions | decisions).items() if word != "on"}
        )

    def allows(self, rule):
        word = self.decisions.get(rule)
        return word == "accept" or (word != "off" and not self.guards.get("approved_only"))


class World:
    def __init__(self, store, seed, folder):
        self.store, self.random, self.folder = store, random.Random(seed), folder
        self.model, self.jobs, self.done = store.model(MODEL), {owner: Job() for owner in OWNERS}, Counter()
        self.edited = {owner: set() for owner in OWNERS}
        self.links = {("x", name, "y") for name in "pqr"} | {self.some_link("qr") for _ in range(9)}
        self.values = {("x", "u"): "red", ("y", "v"): "red"}
        self.values |= {(node, "v"): self.random.choice(["red", "blue"]) for node in NODES}
        # Every node keeps a link, so that a review can name it in any store.
        store.add([*sorted(self.links), *((node, "s", "x") for node in NODES)])
        for (node, name), value in self.values.items():
            store.state(node, name, value)

    def some_link(self, names):
        head, tail = self.random.sample(NODES, 2)
        return head, self.random.choice(names), tail

    def change_data(self):
        link = (
            self.some_link("pqqrr") if self.random.random() < 0.5 else self.random.choice(sorted(self.links))
        )
        if link[0] != "x":
            (self.store.delete if link in self.links else self.store.add)([link])
            self.links ^= {link}
        place = self.random.choice(NODES), self.random.choice("uvvv")
        self.values[place] = self.random.choice(["red", "blue"])
        self.store.state(*place, self.values[place])

    def edit_by_hand(self):
        owner = self.random.choice(OWNERS)
        if facts := self.unedited(owner):
            self.store.edit(fact := self.random.choice(sorted(facts)), owner)
            self.edited[owner].add(fact if fact[1] == "p" else (*fact[:2], BY_HAND))
            self.done["edits"] += 1

    def unedited(self, owner):
        return set(self.store.facts(owner)) - self.edited[owner]

    def request(self, kinds=tuple(GUARDS)):
        """The options of a run, and the decisions of its review."""
        names = [name for name in kinds if self.random.random() < 0.15]
        options = {name: self.random.choice(GUARDS[name]) for name in names}
        options["forget"] = [name for name in kinds if self.random.random() < 0.15]
        decisions = {
            self.some_link("p"): self.random.choice(["accept", "reject", "reject"]) for _ in range(2)
        }
        decisions[self.random.choice([BY_Q, BY_R, BY_VALUE])] = self.random.choice(
            ["accept", "accept", "off", "on"]
        )
        return options, decisions if self.random.random() < 0.6 else {}

    def run(self, owner, options, decisions, folder=None):
        """Returns False if it was refused, which a cap below the facts of other targets may be."""
        rows = [
            f'{word},,,,"{about}"' if isinstance(about, str) else ",".join([word, *about])
            for about, word in decisions.items()
        ]
        given = {
            "min_confidence": 0.25,
            "allow_mass_retraction": True,
            "owner": owner,
            "threads": 1,
            **options,
        }
        try:
            enrich(
                self.store.address,
                self.model,
                write=True,
                review=review_of(folder or self.folder, *rows),
                **given,
            )
        except KgLnnError as error:
            assert "of other targets are over its caps" in str(error)
            return False
        return True

    def enrich(self):
        owner, (options, decisions) = self.random.choice(OWNERS), self.request()
        before = self.store.facts(owner), self.jobs[owner]
        if self.run(owner, options, decisions):
            self.jobs[owner] = self.jobs[owner].told(options, decisions)
            self.check(owner)
        else:
            assert (self.store.facts(owner), self.recorded(owner)) == before

    def overlap(self):
        """The two reviews are about different things, so that their order does not matter."""
        owners, (_, first), (_, second) = self.random.choices(OWNERS, k=2), self.request(()), self.request(())
        reviews = first, {about: word for about, word in second.items() if about not in first}
        options, folders = {"forget": ["targets"]}, [self.folder / name for name in "12"]
        for folder in folders:
            folder.mkdir(exist_ok=True)
        with mock.patch.object(_lease, "SECONDS_TO_LAPSE", 5), ThreadPoolExecutor(2) as pool:
            assert all(pool.map(self.run, owners, [options] * 2, reviews, folders))
        for owner, decisions in zip(owners, reviews, strict=True):
            self.jobs[owner] = self.jobs[owner].told(options, decisions)
        for owner in owners:
            self.check(owner)

    def kill(self):
        """The record is then wholly the old one or the new one, and whatever is new obeys it."""
        owner, (options, decisions) = self.random.choice(OWNERS), self.request()
        old, before, is_undo = self.jobs[owner], self.unedited(owner), self.random.random() < 0.25
        try:
            with killed_at(self.random.randrange(2, 16)):
                if is_undo:
                    undo(self.store.address, write=True, owner=owner)
                else:
                    self.run(owner, options, decisions)
        except KilledError:
            self.done["deaths"] += 1
        self.jobs[owner] = job = self.recorded(owner)
        assert job in (old, Job() if is_undo else old.told(options, decisions))
        if new := self.unedited(owner) - before:
            assert new <= self.following(job)
            self.check_caps(owner)

    def recorded(self, owner):
        with open_store(self.store.address, StoreOptions()) as opened:
            record = opened.record(owner)
        guards = {name: value for name, value in json.loads(record.guards or "{}").items() if name in GUARDS}
        rows = map(json.loads, record.decisions)
        return Job(guards, {rule or tuple(name[-1] for name in fact): word for word, *fact, rule in rows})

    def undo(self, owner=None):
        owner = owner or self.random.choice(OWNERS)
        undo(self.store.address, write=True, owner=owner)
        self.jobs[owner] = Job()
        assert not self.unedited(owner)

    def following(self, job):
        """The facts that the job may hold."""
        rules = {"q": BY_Q, "r": BY_R}
        facts = {(h, "p", t) for h, name, t in self.links if name in rules and job.allows(rules[name])}
        facts |= {
            about for about, word in job.decisions.items() if word == "accept" and isinstance(about, tuple)
        }
        for node in NODES if job.allows(BY_VALUE) else ():
            offered = {self.values[t, "v"] for h, name, t in self.links if (h, name) == (node, "q")}
            if len(offered) == 1 and (node, "u") not in self.values:
                facts.add((node, "u", *offered))
        return {fact for fact in facts - self.links if job.decisions.get(fact) != "reject"}

    def check(self, owner):
        job, facts = self.jobs[owner], self.unedited(owner)
        assert self.recorded(owner) == job
        assert not [fact for fact in facts if job.decisions.get(fact) == "reject"]
        targets, following = job.guards.get("targets", "pu"), self.following(job)
        assert {fact for fact in facts if fact[1] in targets} <= following
        self.check_caps(owner)
        if "p" in targets and not job.guards.keys() & {"max_total", "max_per_node"}:
            # A rule that is accepted may be too weak to stand in for one that is not.
            sure = {
                fact for fact in following if job.allows(BY_R) or (fact[0], "r", fact[2]) not in self.links
            }
            assert {fact for fact in sure if fact[1] == "p"}.difference(*self.edited.values()) <= facts
        self.done["facts checked"] += len(facts)

    def check_caps(self, owner):
        job = self.jobs[owner]
        facts = [fact for fact in self.unedited(owner) if job.decisions.get(fact) != "accept"]
        assert len(facts) <= job.guards.get("max_total", len(facts))
        ends = Counter(node for fact in facts for node in fact[: 3 if fact[1] == "p" else 1 : 2])
        assert max(ends.values(), default=0) <= job.guards.get("max_per_node", len(facts))


@pytest.mark.parametrize("seed", range(int(os.environ.get("KG_LNN_SEQUENCES", 4))))
@pytest.mark.parametrize("store", ["neo4j", "sparql"], indirect=True)
def test_a_job_keeps_its_promises_through_any_sequence(store, seed, tmp_path, monkeypatch, record_property):
    for module in (neo4j_store, sparql_store):
        monkeypatch.setattr(module, "BATCH", 3)
    monkeypatch.setattr(_lease, "SECONDS_TO_LAPSE", 0.3)
    world = World(lived_in(store), seed, tmp_path)
    by_person = [world.change_data, world.edit_by_hand]
    steps = world.random.choices(
        [world.enrich, world.kill, world.overlap, world.undo, *by_person], [6, 3, 2, 1, 3, 3], k=STEPS
    )
    for step in [world.enrich, *steps]:
        own, jobs = world.store.parts()[0], deepcopy(world.jobs)
        step()
        assert step in by_person or world.store.parts()[0] == own, (step.__name__, jobs)
        world.done[step.__name__] += 1
    own = world.store.parts()[0]
    for owner in OWNERS:
        world.undo(owner)
    assert world.store.parts() == (own, set())
    record_property("done", json.dumps(world.done))
