"""Works out from a table's first rows how it is laid out: header and columns."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kg_lnn._base.delimited import NumberedRow
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from .options import TableOptions

_log = logging.getLogger("kg_lnn")
_ROLE_WORDS = (
    {"head", "subject", "source", "from", "start", "src", "sub", "subj", "h", "s", "entity1", "node1"},
    {
        "relation",
        "predicate",
        "type",
        "label",
        "labele",
        "relationship",
        "property",
        "rel",
        "pred",
        "edge",
        "r",
        "p",
    },
    {"tail", "object", "target", "to", "end", "dst", "destination", "obj", "t", "o", "entity2", "node2"},
)
# Words that may stand for the relation, but give way to a column that surely does.
_WEAK_RELATION_WORDS = {"type", "label", "property", "edge"}
_ROLE_SUFFIX = re.compile(
    r"(?:(?<=...)(?:id|label|name|node|entity)|(?<=^to)id|(?:(?<=relation)|(?<=relationship)|(?<=edge)|(?<=rel))type)$"
)
_ID_SPACE = re.compile(r".*(?:START|END)[ _]?ID ?\((.+?)\).*", re.IGNORECASE)
# Gephi's column `Type` holds these.
_DIRECTIONS = {"directed", "undirected", "mutual"}
_LIKE_A_TITLE = re.compile(r"\w+\.\w+|\w+\(\w+\)|(.*[\W_])?(name|id|node|entity)[ _]?\w?", re.IGNORECASE)
_PYKEEN = [f"{role}_{part}" for role in ("head", "relation", "tail") for part in ("id", "label")]
# As neo4j-admin, APOC and Gremlin mark them. Any other column is then a property, whatever its name.
_MARKED_ROLES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r".*:START_ID(\(.*\))?(:\w+)?(\{.*\})?|_start(?::\w+)?|~from",
        r".*:TYPE|_type(?::\w+)?|~label",
        r".*:END_ID(\(.*\))?(:\w+)?(\{.*\})?|_end(?::\w+)?|~to",
    )
)


@dataclass(frozen=True)
class Layout:
    columns: tuple[int, ...]  # of the head, the relation and the tail, or of an edge list's head and tail
    width: int | None  # rows have no cells beyond this many; None if any number will do
    start: int = 0  # the position of the first fact among the rows
    header: Sequence[str] = ()
    truth: int | None = None  # the column
    direction: int | None = None  # the column that says whether a link is undirected

    @property
    def end_types(self) -> tuple[int, ...]:
        """The columns of the head's class and of the tail's, as in `head_type`, if there are both."""
        words = list(map(plain_word, self.header))
        stems = [
            _ROLE_SUFFIX.sub("", words[i]) for i in (self.columns[0], self.columns[-1]) if i < len(words)
        ]
        found = tuple(words.index(f"{stem}type") for stem in stems if f"{stem}type" in words)
        return found if len(set(found).difference(self.columns)) == 2 else ()

    def roles(self, width: int) -> list[tuple[str, str]]:
        """Each column's title or number, and what it is read as."""
        ends = ("head", "relation", "tail") if len(self.columns) == 3 else ("head", "tail")
        roles: dict[int | None, str] = {self.truth: "truth", self.direction: "direction"}
        roles.update(
            (self.label_of(column), f"{end}'s name") for end, column in zip(ends, self.columns, strict=True)
        )
        roles.update(zip(self.end_types, ("head's class", "tail's class"), strict=False))
        roles.update(zip(self.columns, ends, strict=True))
        titles = self.header or [str(i + 1) for i in range(width)]
        return [(title, roles.get(i, "not used")) for i, title in enumerate(titles)]

    @property
    def id_spaces(self) -> tuple[str | None, ...]:
        """For the head and the tail. The same id in two spaces is two nodes."""
        names = [self.header[i] if i < len(self.header) else "" for i in (self.columns[0], self.columns[-1])]
        marks = (_ID_SPACE.fullmatch(name) for name in names)
        return tuple(mark[1] if mark else None for mark in marks)

    def label_of(self, column: int) -> int | None:
        """The column that has a name for people for the ids in this one."""
        words = list(map(plain_word, self.header))
        stem = words[column].removesuffix("id") if column < len(words) else None
        return next(
            (words.index(stem + end) for end in ("label", "name") if stem and stem + end in words), None
        )


def find_layout(
    rows: list[NumberedRow], options: TableOptions, name: str, *, has_header: bool = False
) -> Layout:
    """`rows` are the first that are not empty. Any above the header are a title."""
    wanted, roles = options.columns, options.least_columns
    if wanted is not None and len(wanted) > roles:
        layout = find_layout(rows, replace(options, columns=wanted[:roles]), name, has_header=has_header)
        return replace(layout, truth=column_named(wanted[roles], layout.header, name))
    if wanted is not None and not all(str(column).isdecimal() for column in wanted):
        return _named_layout(rows, wanted, name, has_header)
    numbered = None if wanted is None else tuple(int(column) - 1 for column in wanted)
    if named := _header_layout(rows, numbered, options, name):
        return named
    # OpenKE's files begin with their number of rows.
    start = int(not has_header and len(rows) > 1 and len(rows[0][1]) == 1 and rows[0][1][0].isdecimal())
    rows = rows[start:]
    layout = Layout(numbered, None) if numbered else _usual_layout(rows, options, name)
    if has_header:
        return _below(rows, 0, layout.columns)
    if not start and not numbered and (titled := _query_header(rows, layout)):
        return titled
    _warn_of_unknown_header(rows, layout, name)
    return replace(layout, start=start)


def column_named(wanted: str | int, header: Sequence[str], name: str) -> int:
    names, text = [cell.casefold() for cell in header], str(wanted).strip().casefold()
    if text.isdecimal() and int(text):
        return int(text) - 1
    if text not in names:
        raise KgLnnError(
            f"{name} has no column {wanted!r}; "
            + (f"it has {_listed(header)}" if header else "give its number")
        )
    return names.index(text)


def plain_word(cell: str) -> str:
    return re.sub(r"\(.*\)$|[\W_]", "", cell.casefold())


def names_ends(header: list[str]) -> bool:
    return bool(end_columns(header))


def end_columns(header: Sequence[str]) -> tuple[str, ...]:
    """The titles of the head and the tail, if some could mean each."""
    heads, _, tails = _roles(header)
    return (header[heads[0]], header[tails[0]]) if heads and tails else ()


def names_relation(header: Sequence[str]) -> bool:
    return bool(_roles(header)[1])


def marks_ends(header: Sequence[str]) -> bool:
    return all(any(map(mark.fullmatch, header)) for mark in _MARKED_ROLES[::2])


def _query_header(rows: list[NumberedRow], layout: Layout) -> Layout | None:
    """As in `a.name, type(r), b.name`: a relation that is used once and named like a title, between two others."""
    first, later = rows[0][1], {cell for _, cells in rows[1:] for cell in cells}
    relations = _roles(first)[1]
    ends = [
        i
        for i in layout.columns
        if i < len(first) and i not in relations and _LIKE_A_TITLE.fullmatch(first[i])
    ]
    if len(relations) == 1 and len(ends) == 2 and later and later.isdisjoint(first):
        return _below(rows, 0, (ends[0], relations[0], ends[1]))
    return None


def _header_layout(
    rows: list[NumberedRow], numbered: tuple[int, ...] | None, options: TableOptions, name: str
) -> Layout | None:
    for position, (line, cells) in enumerate(rows):
        below = [row for _, row in rows[position + 1 :]]
        direction = _direction(cells, below)
        heads, relations, tails = roles = _roles(
            ["" if i == direction else cell for i, cell in enumerate(cells)]
        )
        if len(relations) > 1:  # KGX has `predicate` beside `relation`.
            relations[:] = [i for i in relations if plain_word(cells[i]) == "predicate"] or relations
        if below and all(len({"".join(row[i : i + 1]) for i in relations}) == 1 for row in below):
            del relations[1:]  # They are copies.
        if (
            options.as_relation
            and below
            and not any(row[i:][:1] not in ([], [""]) for row in below for i in relations)
        ):
            relations.clear()
        if options.as_relation and not relations:
            roles = [heads, tails]
        if all(roles) and (numbered or all(len(columns) == 1 for columns in roles)):
            layout = _below(rows, position, numbered or tuple(columns[0] for columns in roles))
            return layout if numbered else _with_pykeens_names(layout, rows[layout.start :])
        if not numbered and sum(any(len(cells[i]) > 1 for i in columns) for columns in roles) >= 2:
            place = f"{name}:{line}" if line else name
            if len(heads) == len(tails) == 1 and not relations:
                raise KgLnnError(
                    f"{place}: none of {_listed(cells)} is known to hold the relation; name that column with "
                    f"{option('columns')}, or if all rows have the same relation, name it with {option('as_relation')}"
                )
            if len(cells) >= 3:
                raise KgLnnError(
                    f"{place}: cannot tell which of {_listed(cells)} are the head, relation and tail; "
                    f"name or number them with {option('columns')}"
                )
        if sum(map(bool, cells)) >= max(options.least_columns, _usual_width(rows)) or not line:
            break
    return None


def _with_pykeens_names(layout: Layout, rows: list[NumberedRow]) -> Layout:
    """In PyKEEN's tables a label is a name that no other has, and the ids are only one file's numbering."""
    if list(layout.header[:6]) != _PYKEEN:
        return layout
    whole = [cells for _, cells in rows if len(cells) >= len(_PYKEEN)]
    are_unique = all(
        len({(cells[i], cells[i + 1]) for cells in whole}) == len({cells[i + 1] for cells in whole})
        and all(cells[i].isdecimal() for cells in whole)
        for i in layout.columns
    )
    return replace(layout, columns=(1, 3, 5)) if are_unique else layout


def _usual_width(rows: list[NumberedRow]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]


def _usual_layout(rows: list[NumberedRow], options: TableOptions, name: str) -> Layout:
    width = _usual_width(rows)
    filled = tuple(sorted({i for _, cells in rows for i, cell in enumerate(cells) if cell}))
    line, first = next(row for row in rows if len(row[1]) == width)
    place = f"{name}:{line}" if line else name
    if width == 2 and not options.as_relation:
        raise KgLnnError(
            f"{place}: expected 3 columns, found 2: {_listed(first)}; "
            f"if it is a list of edges, name their relation with {option('as_relation')}"
        )
    if width <= options.least_columns:
        return Layout(tuple(range(options.least_columns)), options.least_columns)
    if len(filled) == options.least_columns or (len(filled) == 3 and first[filled[1]] == options.as_relation):
        return Layout(filled, width)
    numbered = ", ".join(f"{i}: {cell[:30]!r}" for i, cell in enumerate(first[:12], 1))
    raise KgLnnError(
        f"{place}: {width} columns and no header that says what they are ({numbered}); give {option('columns')} the "
        f"numbers of the head, {'' if options.as_relation else 'the relation, '}the tail and any truth, in that order. "
        f"If the rows are nodes, give it their id's column alone"
    )


def _named_layout(
    rows: list[NumberedRow], wanted: Sequence[str | int], name: str, has_header: bool
) -> Layout:
    texts = [str(column).strip().casefold() for column in wanted]
    for position, (_, cells) in enumerate(rows[: 1 if has_header else None]):
        names = [cell.casefold() for cell in cells]
        if all(text in names for text in texts):
            return _below(rows, position, tuple(map(names.index, texts)))
    raise KgLnnError(
        f"{name}: no header has the columns {', '.join(texts)}; the first row is {', '.join(rows[0][1])}"
    )


def _below(rows: list[NumberedRow], position: int, columns: tuple[int, ...]) -> Layout:
    """A column named "weight" or "confidence" may mean anything, so only the user makes it the truth."""
    header = rows[position][1]
    truths = (
        i for i, cell in enumerate(header) if re.fullmatch(r"truth([ _]?value)?(:\w+)?", cell.casefold())
    )
    direction = _direction(header, [row for _, row in rows[position + 1 :]])
    return Layout(
        columns,
        len(header),
        position + 1,
        header,
        next(truths, None),
        None if direction in columns else direction,
    )


def _direction(header: list[str], rows: list[list[str]]) -> int | None:
    titled = (i for i, cell in enumerate(header) if rows and plain_word(cell) in ("type", "direction"))
    return next(
        (i for i in titled if all("".join(row[i : i + 1]).casefold() in _DIRECTIONS for row in rows)), None
    )


def _roles(cells: Sequence[str]) -> list[list[int]]:
    """For head, relation and tail, the columns whose names could mean it."""
    words = list(map(plain_word, cells))
    stems = [_ROLE_SUFFIX.sub("", word) for word in words]
    roles = []
    for role_words, mark in zip(_ROLE_WORDS, _MARKED_ROLES, strict=True):
        marked = [i for i, cell in enumerate(cells) if mark.fullmatch(cell)]
        sure = [i for i, word in enumerate(words) if word in role_words - _WEAK_RELATION_WORDS]
        likely = [i for i, word in enumerate(words) if word != "edgeid" and role_words & {word, stems[i]}]
        # These too are mostly a link's own id. An id names one node, where a label may name several.
        likely = [i for i in likely if words[i] not in ("relationshipid", "relid")] or likely
        ids = [i for i in likely if words[i] == f"{stems[i]}id"]
        labels = [i for i in likely if words[i] == f"{stems[i]}label"]
        roles.append(marked or sure or ids or labels or likely)
    return roles


def _warn_of_unknown_header(rows: list[NumberedRow], layout: Layout, name: str) -> None:
    """A header in words of the user's own would pass for a fact. What gives it away is that nothing recurs."""
    (line, first), others = rows[0], [cells for _, cells in rows[1:] if len(cells) > max(layout.columns)]
    if len(layout.columns) == 3:
        stands_out = layout.columns[1] in _roles(first)[1] and len(first[layout.columns[1]]) > 1
        stands_out |= 10 * len({cells[layout.columns[1]] for cells in others}) <= len(others)
    else:
        has_digits = [any(map(str.isdigit, "".join(cells))) for cells in (first, *others)]
        stands_out = not has_digits[0] and all(has_digits[1:])
    if (
        others
        and stands_out
        and len(first) > 1
        and not {cell for cells in others for cell in cells}.intersection(first)
    ):
        _log.warning(
            "%s:%d was read as a fact; if it is a header, name its columns with %s",
            name,
            line,
            option("columns"),
        )


def _listed(cells: Sequence[str]) -> str:
    return ", ".join(map(repr, cells))[:300]
