"""Prints the summaries of `enrich` and `undo` for people."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from kg_lnn._graph.names import Vocabulary, node_text
from ._output import counted, print_credentials, print_line, print_table, support_text
from ._yields import Yields, total_text, yield_lines

if TYPE_CHECKING:
    from kg_lnn.connectors._enrich.job import EnrichJob

_MOST_RELATIONS = _MOST_EDITS = 10
_SKIPPED = {
    "unfit": "the types or labels of their ends are not those seen for the relation",
    "unapproved": "they wait until a review accepts their rules",
    "over_cap": "they are over a cap",
    "missing_key": "a node has no key",
    "duplicate_key": "a node's key is not unique",
    "vanished": "a node was deleted, or changed, after it was read",
    "label": "they are labels from a template, which are written only if --target names them",
    "taken": "there is such a relationship, label or property already, from you or from another job",
    "blank_node": "they are about blank nodes",
    "bad_iri": "a name is not a valid IRI",
}


def print_notes(summary: dict[str, Any], job: "EnrichJob", *, err: bool = False) -> None:
    from kg_lnn.connectors._enrich.guards import as_typed

    shown = Vocabulary().short_names(summary["inference"])
    yields: Yields = {shown[name]: one for name, one in summary["inference"].items()}
    notes = [f"Inferred {total_text(yields)}.", *yield_lines(yields)]
    notes += [
        f"Skipped {counted(n, 'fact')}: {_SKIPPED[why]}."
        for why, n in summary["skipped"].items()
        if why != "constraint"
    ]
    if waiting := summary["to_review"]:
        where = (
            f"listed in {job.to_review}"
            if job.to_review
            else "which --to-review FILE lists for a spreadsheet"
        )
        notes.append(f"{counted(len(waiting), 'rule')} to review, {where}:")
        notes += [f"  {one['rule']}  ({counted(one['facts'], 'fact')})" for one in waiting[: job.show]]
    if summary["support"]:
        notes.append(support_text(summary["support"]))
    if summary.get("decisions"):
        notes.append(
            f"The job follows {counted(summary['decisions'], 'decision')} from reviews, and remembers them."
        )
    if guards := as_typed(summary.get("guards", {})):
        notes.append(f"The job's guards, which stay until --forget names one: {' '.join(guards)}")
    if last := summary.get("guards", {}).get("model"):
        targets = counted(len(last["targets"]), "target")
        notes.append(
            f"It learned the {targets} of its last model, from the same source; --forget model ends that."
        )
    print_credentials(summary["source"]["credentials"], err=err)
    for note in notes:
        print_line(note, err=err)


def print_edits(facts: list[dict[str, Any]], fate: str) -> None:
    if facts:
        print_line(f"{counted(len(facts), 'fact')} that a person has edited {fate}:")
    shown = Vocabulary().short_names(fact["relation"] for fact in facts)
    for fact in facts[:_MOST_EDITS]:
        print_line(f"  {_end(fact, 'head')}  {shown[fact['relation']]}  {_end(fact, 'tail')}")
    if facts[_MOST_EDITS:]:
        print_line(f"  --json has the other {len(facts) - _MOST_EDITS:,}.")


def print_changes(summary: dict[str, Any], job: "EnrichJob") -> None:
    shown = Vocabulary().short_names(summary["by_relation"])
    changes = list(summary["examples"])
    if shown:
        most = sorted(summary["by_relation"].items(), key=lambda one: -sum(one[1].values()))[:_MOST_RELATIONS]
        print_table(
            [*changes, "relation"],
            ([*(f"{counts[change]:,}" for change in changes), shown[name]] for name, counts in most),
        )
        if len(shown) > len(most):
            print_line(f"--json has the other {counted(len(shown) - len(most), 'relation')}.")
        print_line()
    for change, groups in summary["by_rule"].items():
        _print_by_rule(
            change.capitalize() if summary["written"] else f"To be {change}", groups, shown, job.show
        )
    print_edits(summary["edited"], "the job leaves alone")
    print_notes(summary, job)
    counts = ", ".join(f"{summary[change]:,} {change}" for change in [*changes, "unchanged"])
    if summary["run"]:
        print_line(f"Run {summary['run']}: {counts}.")
    elif summary["by_relation"]:
        print_line(f"Dry run: {counts}. Nothing has changed; give --write to apply this.")
    elif summary["unchanged"]:
        print_line(f"Up to date: {counts}.")
    elif summary["to_review"]:
        print_line("There is nothing to add until a rule is accepted.")
    else:
        print_line("There is nothing to add.")


def _print_by_rule(title: str, groups: list[dict[str, Any]], shown: dict[str, str], show: int) -> None:
    """The rules take turns to give their most probable facts, until `show` are listed."""
    turns = sorted((place, i) for i, one in enumerate(groups[:show]) for place in range(len(one["examples"])))
    listed = Counter(i for _, i in turns[:show])
    for i, count in listed.items():
        rule = f"by {groups[i]['rule']}" if groups[i]["rule"] else "with no rule"
        print_line(f"{title}, {counted(groups[i]['facts'], 'fact')} {rule}")
        print_table(
            ["probability", "confidence", "head", "relation", "tail"],
            (
                [
                    f"{fact['probability']:.2f}" if isinstance(fact["probability"], float) else "-",
                    f"{fact['confidence']:.2f}",
                    _end(fact, "head"),
                    shown[fact["relation"]],
                    _end(fact, "tail"),
                ]
                for fact in groups[i]["examples"][:count]
            ),
            text_columns=3,
        )
        print_line()
    if listed and (others := groups[len(listed) :]):
        facts = counted(sum(one["facts"] for one in others), "fact")
        print_line(f"{title}, {facts} by {counted(len(others), 'other rule')}; --show or --json lists more.")
        print_line()


def _end(fact: dict[str, Any], end: str) -> str:
    """Display names need not be unique, so the key goes with them."""
    key, label = node_text(fact[end]), fact[f"{end}_label"]
    return key if label in (key, key.partition(":")[2]) else f"{label} ({key})"
