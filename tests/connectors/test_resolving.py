"""`resolve` as a job on real databases."""

import json

import pytest

from kg_lnn.connectors import read, undo

FACTS = [("Acme", "in", "US"), ("Acme_Inc", "owns", "Zeta"), ("Zeta", "in", "US"), ("Zeta_Ltd", "in", "UK")]


@pytest.mark.parametrize("store", ["neo4j", "sparql"], indirect=True)
def test_duplicates_are_written_reviewed_and_undone(store, cli, tmp_path):
    store.add(FACTS)
    before, own = store.contents(), list(read(store.address))

    def run(*options):
        return json.loads(cli("resolve", store.address, "--json", *options).stdout)

    assert (run()["added"], store.contents()) == (2, before)
    first = run("--write")
    assert first["added"] == len(store.inferred("resolve")) == 2
    assert list(first["by_relation"]) in (["SAME_AS"], ["http://www.w3.org/2002/07/owl#sameAs"])
    assert list(read(store.address)) == own
    cli("resolve", store.address, "-o", tmp_path / "same.tsv")
    assert len(read(store.address, merge=tmp_path / "same.tsv").entities) == 4
    header, row, _ = (tmp_path / "same.tsv").read_text("utf-8").splitlines()
    (tmp_path / "review.tsv").write_text(f"decision\t{header}\nreject\t{row}\n", "utf-8")
    assert run("--write", "--review", tmp_path / "review.tsv")["retracted"] == 1
    assert (run("--write")["run"], len(store.inferred("resolve"))) == (None, 1)
    undo(store.address, owner="resolve", write=True)
    assert store.contents() == before
