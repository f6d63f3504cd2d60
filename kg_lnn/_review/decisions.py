"""A person's decisions on facts and rules, and the file that holds them, which docs/formats.md describes."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from kg_lnn._base.delimited import DelimitedText, for_spreadsheet, row_text
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike, replacing, text_lines
from kg_lnn._base.wording import option
from kg_lnn._graph.names import Triple, node_text
from .draws import Draw, parse_mark

CONFIRM, DISMISS = "confirm", "dismiss"
_FACT_COLUMNS = ("head", "relation", "tail")
_DECISIONS = {
    **dict.fromkeys(("accept", "accepted", "yes", "y", "true"), "accept"),
    **dict.fromkeys(("reject", "rejected", "no", "n", "false"), "reject"),
    **dict.fromkeys(("confirm", "confirmed"), CONFIRM),
    **dict.fromkeys(("dismiss", "dismissed"), DISMISS),
    "off": "off",
    "on": "on",
    "": "",
}
_MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Review:
    accepted: tuple[Triple, ...] = ()
    rejected: tuple[Triple, ...] = ()
    rules_off: Mapping[str, str] = field(default_factory=dict)  # each rule's text, and its file and line
    rules_on: tuple[str, ...] = ()  # these only take back what a job remembers
    draws: tuple[Draw, ...] = ()
    rules_accepted: tuple[str, ...] = ()
    findings: Mapping[str, str] = field(default_factory=dict)  # the decision on each mark of a finding's id

    @property
    def has_decisions(self) -> bool:
        return bool(self.accepted or self.rejected or self.rules_off or self.rules_accepted or self.findings)

    def rows(self) -> Iterator[dict[str, str]]:
        """As `write_review` takes them."""
        for decision, facts in (("accept", self.accepted), ("reject", self.rejected)):
            yield from ({"decision": decision, **fact_cells(fact)} for fact in facts)
        for decision, texts in (
            ("off", self.rules_off),
            ("on", self.rules_on),
            ("accept", self.rules_accepted),
        ):
            yield from ({"decision": decision, "rule": text} for text in texts)
        yield from ({"decision": decision, "finding": mark} for mark, decision in self.findings.items())
        yield from ({"sample": draw.mark} for draw in self.draws)

    def quiet(self) -> "Review":
        """With no warning for a rule that a model lacks."""
        return replace(self, rules_off=dict.fromkeys(self.rules_off, ""))


GivenReview: TypeAlias = PathLike | Review | None


def read_review(path: GivenReview) -> Review:
    if path is None or isinstance(path, Review):
        return path or Review()
    facts: dict[Triple, tuple[str, str]] = {}
    rules: dict[str, tuple[str, str]] = {}
    draws, findings, by_id = set(), dict[str, str](), dict[frozenset[str], str]()
    for place, row in review_rows(path):
        decision = _DECISIONS.get(row["decision"].casefold())
        head, relation, tail = (row.get(column, "") for column in _FACT_COLUMNS)
        if decision is None:
            raise KgLnnError(
                f"{place}: the decision must be accept, reject, confirm, dismiss, off or empty, not {row['decision']!r}"
            )
        draws.add(parse_mark(row.get("sample", "")))
        if decision in (CONFIRM, DISMISS) or (decision in ("accept", "reject") and row.get("finding")):
            marks = _marks(row, decision, place)
            if by_id.setdefault(frozenset(marks), decision) != decision:
                raise KgLnnError(f"{place}: an earlier row has the opposite decision on this finding")
            # Two findings may share a fact, and then it stays listed.
            findings |= {mark: min(decision, findings.get(mark, decision)) for mark in marks}
        elif decision in ("off", "on") or (decision and row.get("rule") and not (head or tail)):
            text, decision = row.get("rule", ""), "off" if decision == "reject" else decision
            if decision != "on" and not any(sign in text for sign in ("<-", " if ", "undirected ", "shape ")):
                raise KgLnnError(
                    f"{place}: {decision!r} needs a rule, as `kg-lnn rules` prints it, in the column 'rule'"
                )
            if {rules.get(text, ("",))[0], decision} == {"accept", "off"}:
                raise KgLnnError(f"{place}: this rule has the opposite decision in {rules[text][1]}")
            if text and (decision != "on" or text not in rules):
                rules[text] = decision, place
        elif decision and not (head and relation and tail):
            raise KgLnnError(
                f"{place}: {decision!r} needs a head, a relation and a tail, or else only a rule"
            )
        elif decision and facts.setdefault((head, relation, tail), (decision, place))[0] != decision:
            raise KgLnnError(
                f"{place}: this fact has the opposite decision in {facts[head, relation, tail][1]}"
            )
    accepted, rejected = (
        tuple(fact for fact in facts if facts[fact][0] == kind) for kind in ("accept", "reject")
    )
    off, on, approved = (
        {text: place for text, (own, place) in rules.items() if own == kind}
        for kind in ("off", "on", "accept")
    )
    return Review(
        accepted, rejected, off, tuple(on), tuple(sorted(filter(None, draws))), tuple(approved), findings
    )


def _marks(row: Mapping[str, str], decision: str, place: str) -> list[str]:
    if decision not in (CONFIRM, DISMISS):
        raise KgLnnError(
            f"{place}: {row['decision']!r} may mean the finding or its fact; write confirm or dismiss"
        )
    marks = row.get("finding", "").lower().split()
    if not marks or not all(re.fullmatch("f[0-9a-f]{10}", mark) for mark in marks):
        raise KgLnnError(
            f"{place}: {decision!r} needs an id, as `kg-lnn check` prints it, in the column 'finding'"
        )
    return marks


def is_review(path: PathLike) -> bool:
    """Whether the file has a review's header."""
    with suppress(KgLnnError):
        return any(_is_header(re.split(r"\W+", line)) for line in islice(text_lines(path), _MOST_TITLE_ROWS))
    return False


def fact_cells(fact: Triple) -> dict[str, str]:
    return dict(zip(_FACT_COLUMNS, map(node_text, fact), strict=True))


def check_replaceable(path: PathLike, suffixes: Sequence[str]) -> None:
    """A new review file must not replace somebody's work."""
    earlier = Review()
    if Path(path).suffix.lower() not in suffixes:
        raise KgLnnError(
            f"this is written as {', '.join(suffixes[:-1])} or {suffixes[-1]}, and not as {path}"
        )
    if is_review(path):
        try:
            earlier = read_review(path)
        except KgLnnError as error:
            raise KgLnnError(f"{path} may hold decisions, which would be lost ({error})") from error
    if earlier.has_decisions:
        raise KgLnnError(
            f"{path} holds decisions, which would be lost; give it to {option('review')}, and write to a new file"
        )


def write_review(path: PathLike, cells: Sequence[Mapping[str, object]], titles: Iterable[str] = ()) -> None:
    """For a spreadsheet to open. Each row has its cells by their titles, and the given `titles` come first."""
    delimiter = "\t" if Path(path).suffix.lower() == ".tsv" else ","
    header = list(dict.fromkeys([*titles, *(title for row in cells for title in row)]))
    rows = [header, *([str(row.get(title, "")) for title in header] for row in cells)]
    with replacing(path) as file:
        lines = (row_text(map(for_spreadsheet, row), delimiter) for row in rows)
        file.write("".join(f"{line}\r\n" for line in lines).encode("utf-8-sig"))


def review_rows(source: object) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's file and line, and its cells by their titles in lower case."""
    from kg_lnn._tables.frames import FRAME, frame_rows, is_frame

    if is_frame(source):
        name, rows, maybe_comments = FRAME, frame_rows([source], FRAME), set[int]()
    elif isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        text = DelimitedText(text_lines(source, newline=""), name, _is_header, _refuse_stray_quotes)
        rows, maybe_comments = iter(text), text.maybe_comments
    else:
        raise KgLnnError(f"a review is a path or a data frame, not a {type(source).__name__}")
    header = next((cells for _, cells in islice(rows, _MOST_TITLE_ROWS) if _is_header(cells)), None)
    if header is None:
        raise KgLnnError(f"{name}: a review file needs the header decision, head, relation, tail, rule")
    header = _titles(header)
    for column in ("decision", "rule", "finding", *_FACT_COLUMNS):
        if header.count(column) > 1:
            raise KgLnnError(f"{name}: two columns are named {column!r}")
    for line, cells in rows:
        row = {"decision": "", **dict(zip(header, cells, strict=False))}
        row["decision"] = row["decision"].strip()
        if _titles(cells) == header or (
            line in maybe_comments and row["decision"].casefold() not in _DECISIONS
        ):
            continue
        if len(cells) > len(header) and header[-1] in ("rule", *_FACT_COLUMNS) and line not in maybe_comments:
            raise KgLnnError(
                f"{name}:{line}: more cells than the header has; put a rule or name with commas in quotes"
            )
        yield f"{name}:{line}", row


def _titles(cells: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def _is_header(cells: list[str]) -> bool:
    titles = set(_titles(cells))
    return "decision" in titles and (bool(titles & {"rule", "finding"}) or titles.issuperset(_FACT_COLUMNS))


def _refuse_stray_quotes(doubt: str) -> None:
    raise KgLnnError(f"{doubt}; remove the stray quote, or those decisions would be lost")
