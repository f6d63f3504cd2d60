"""Works out from a table's first rows how it is laid out: header and columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._errors import KgLnnError

_ROLE_WORDS = (
    {"head", "subject", "source", "from", "start", "src", "subj", "h", "s", "entity1", "node1"},
    {"relation", "predicate", "type", "label", "relationship", "property", "rel", "pred", "edge", "r", "p"},
    {"tail", "object", "target", "to", "end", "dst", "destination", "obj", "t", "o", "entity2", "node2"},
)
# Words that may stand for the relation, but give way to a column that surely does.
_WEAK_RELATION_WORDS = {"type", "label", "property", "edge"}
_ROLE_SUFFIX = re.compile(
    r"(?<=...)(?:id|label|name|node|entity)$|(?<=^to)id$|(?:(?<=relation)|(?<=relationship)|(?<=edge)|(?<=rel))type$"
)


@dataclass(frozen=True)
class Layout:
    columns: tuple[int, ...]  # of the head, the relation and the tail
    width: int | None  # rows have no cells beyond this many; None if any number will do
    header: int | None  # its position among the rows that are not empty
    truth: int | None = None  # the column


def find_layout(rows: list[tuple[int, list[str]]], wanted: Sequence[str | int] | None, name: str) -> Layout:
    """`rows` are the first that are not empty, with their line numbers. Any above the header are a title."""
    if wanted is not None and len(wanted) == 4:
        layout = find_layout(rows, wanted[:3], name)
        truth = (
            int(wanted[3]) - 1
            if str(wanted[3]).isdecimal()
            else _named_layout(rows, [str(wanted[3]).casefold()], name).columns[0]
        )
        return replace(layout, truth=truth)
    if wanted is not None and not all(str(column).isdecimal() for column in wanted):
        return _named_layout(rows, [str(column).strip().casefold() for column in wanted], name)
    numbered = None if wanted is None else tuple(int(column) - 1 for column in wanted)
    usual_width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    for position, (line, cells) in enumerate(rows):
        roles = _roles(cells)
        if all(roles) and (numbered or all(len(columns) == 1 for columns in roles)):
            return Layout(
                numbered or tuple(columns[0] for columns in roles), len(cells), position, _truth_column(cells)
            )
        looks_like_header = sum(any(len(cells[i]) > 1 for i in columns) for columns in roles) >= 2
        if looks_like_header and len(cells) >= 3 and not numbered:
            raise KgLnnError(
                f"{name}:{line}: cannot tell which of {', '.join(map(repr, cells))} are the head, relation and "
                "tail; name or number them with --columns"
            )
        if sum(map(bool, cells)) >= max(3, usual_width):
            break
    if numbered:
        return Layout(numbered, None, None)
    line, first = rows[0]
    if usual_width > 3:
        if any(not any(cells[i] for _, cells in rows if i < len(cells)) for i in range(usual_width)):
            filled = tuple(sorted({i for _, cells in rows for i, cell in enumerate(cells) if cell}))
            if len(filled) == 3:
                return Layout(filled, usual_width, None)
        raise KgLnnError(
            f"{name}:{line}: {usual_width} columns and no header that names the head, relation and tail "
            f"(the first row begins with {first[0]!r}); name or number them with --columns, as in --columns 1,2,3 "
            "(or 1,2,3,4 if the fourth is a truth value)"
        )
    return Layout((0, 1, 2), 3, None)


def _named_layout(rows: list[tuple[int, list[str]]], wanted: list[str], name: str) -> Layout:
    for position, (_, cells) in enumerate(rows):
        names = [cell.casefold() for cell in cells]
        if all(column in names for column in wanted):
            return Layout(
                tuple(names.index(column) for column in wanted), len(cells), position, _truth_column(cells)
            )
    raise KgLnnError(
        f"{name}: no header has the columns {', '.join(wanted)}; the first row is {', '.join(rows[0][1])}"
    )


def _roles(cells: list[str]) -> list[list[int]]:
    """For head, relation and tail, the columns whose names could mean it."""
    words = [re.sub(r"\(.*\)$|[\W_]", "", cell.casefold()) for cell in cells]
    stems = [_ROLE_SUFFIX.sub("", word) for word in words]
    roles = []
    for role_words in _ROLE_WORDS:
        sure = [i for i, word in enumerate(words) if word in role_words - _WEAK_RELATION_WORDS]
        likely = [i for i, stem in enumerate(stems) if stem in role_words or words[i] in role_words]
        # PyKEEN writes a head_id and a head_label, and only the label is a name.
        labels = [i for i in likely if words[i] == f"{stems[i]}label"]
        roles.append(sure or labels or likely)
    return roles


def _truth_column(header: list[str]) -> int | None:
    """A column named "weight" or "confidence" may mean anything, so only --columns makes it the truth."""
    return next(
        (i for i, cell in enumerate(header) if re.fullmatch(r"truth([ _]?value)?", cell.casefold())), None
    )
