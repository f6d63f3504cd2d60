"""Splits a graph's values into words, and words into trigrams. Each is a column of a sparse matrix of 0 and 1."""

import re
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._graph.builder import numbering
from kg_lnn._graph.display import local_name
from kg_lnn._graph.indexed import IndexedGraph
from .naming import node_names

Matrix: TypeAlias = Any  # a sparse array in rows, with sorted columns

# Words that one source adds to a name and another leaves out.
_FILLERS = (
    r"^the |\b(inc|incorporated|corp|corporation|co|company|ltd|limited|llc|llp|plc|gmbh|ag|sa|bv|nv|pty)$"
)
_NUMBER, _DATE = r"^[$€£]?[-+]?\d{1,15}(\.\d+)?$", r"^\d{4}-\d\d-\d\d"
_PLACEHOLDER = (
    r"^(unknown|n a|none|null|nan|nil|tbd|missing|unnamed|untitled|not (available|applicable|known))$"
)
# These describe the record, and not the thing.
_BOOKKEEPING = re.compile(
    r"(date_?|last_?)?(created|updated|modified|imported|ingested|loaded)([ _]?(at|on|date|time|by))?"
)
OWN_NAME = ""
# A value that more nodes share says little of which two are one.
MOST_COPIES = 3


def marks(rows: Ints, columns: Ints, *, shape: tuple[int, int]) -> Matrix:
    """A 1 at each of these places."""
    return sparse.csr_array(
        (np.ones(len(rows), np.bool_), (rows.astype(np.int32), columns.astype(np.int32))), shape
    )


def product(first: Matrix, second: Matrix) -> Matrix:
    result = first @ second
    result.sort_indices()
    return result


def folded(texts: Any) -> Any:
    """An Arrow array of texts in lower case, with no accents or punctuation, and one space between words.

    A hyphen or a dot joins, since "KX-TCA92" is also written "KXTCA92". A placeholder such as "unknown" is empty.
    """
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    texts = pc.replace_substring_regex(texts, r"[\x{300}-\x{36f}.'’-]", "")
    texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, r"[^\pL\pM\pN+#]+", " "))
    return pc.replace_substring_regex(texts, _PLACEHOLDER, "")


class Tokens:
    """The texts are the graph's distinct values, and then the names of its nodes."""

    def __init__(self, graph: IndexedGraph) -> None:
        self._table, self._size, self.names = graph.values, len(graph.entities), node_names(graph)
        self._raw = self._table.texts
        self.texts = folded(pa.concat_arrays([self._raw, pa.array(self.names, pa.large_string())]))
        self._has_word = pc.not_equal(self.texts, "").to_numpy(False)
        lists = pc.split_pattern(self.texts, " ")
        words = pc.dictionary_encode(pc.list_flatten(lists))
        self._words, text = words.dictionary, pc.list_parent_indices(lists).to_numpy()
        kept = self._has_word[text]
        self._of_text = marks(
            text[kept], words.indices.to_numpy()[kept], shape=(len(self.texts), len(self._words))
        )
        self.words = cache(self._words_of)
        del lists, words, text
        pa.default_memory_pool().release_unused()

    def holders(self, name: str) -> Ints:
        """The sorted (node, text) rows of a property, or of `OWN_NAME`."""
        rows = (
            np.arange(self._size)[:, None] + [0, len(self._raw)] if name == OWN_NAME else self._table.of(name)
        )
        return np.asarray(rows[self._has_word[rows[:, 1]]])

    def _words_of(self, name: str) -> Matrix:
        """[node, word]"""
        return product(marks(*self.holders(name).T, shape=(self._size, len(self.texts))), self._of_text)

    @cached_property
    def describing(self) -> list[str]:
        """The properties that have words, and are about the thing itself."""
        return [
            name
            for name in self._table.properties
            if not _BOOKKEEPING.fullmatch(local_name(name)) and self.words(name).nnz
        ]

    @cached_property
    def telling(self) -> list[str]:
        """The properties that can tell whether two nodes are one: neither one word for all, nor a code for each."""

        def tells(name: str) -> bool:
            counts = np.bincount(self.words(name).indices, minlength=len(self._words))
            is_identifier = counts.max(initial=0) == 1 and self.is_code[counts > 0].mean() > 0.5
            is_constant = not np.any(counts % max(len(self.holders(name)), MOST_COPIES + 1))
            return not is_constant and not is_identifier

        return list(filter(tells, (OWN_NAME, *self.describing)))

    @cached_property
    def trigrams(self) -> Matrix:
        """[word, trigram], with a space at each end of the word."""
        ids, words = numbering(), self._words.to_pylist()
        found = (ids[f" {word} "[i : i + 3]] for word in words for i in range(len(word)))
        columns = np.fromiter(found, np.int32)
        return marks(
            np.repeat(np.arange(len(words)), list(map(len, words))), columns, shape=(len(words), len(ids))
        )

    @cached_property
    def is_code(self) -> Bools:
        """[word]: whether it has a digit."""
        return np.asarray(pc.match_substring_regex(self._words, r"\d").to_numpy(False))

    @cached_property
    def common(self) -> frozenset[str]:
        """The words that are in several different texts."""
        distinct = np.unique(self.equals, return_index=True)[1]
        counts = np.bincount(self._of_text[distinct].indices, minlength=len(self._words))
        return frozenset(self._words.filter(counts > 1).to_pylist())

    @cached_property
    def equals(self) -> Ints:
        """[text]: a number that it shares with the texts that are equal to it but for spaces, when folded."""
        return np.asarray(pc.dictionary_encode(pc.replace_substring(self.texts, " ", "")).indices.to_numpy())

    @cached_property
    def cores(self) -> Any:
        """[text]: without an article or a legal form."""
        return pc.utf8_trim_whitespace(pc.replace_substring_regex(self.texts, _FILLERS, ""))

    @cached_property
    def quantities(self) -> Floats:
        """[text]: the number or the day that it is or spells, or NaN."""
        numbers = pc.if_else(
            pc.match_substring_regex(self._raw, _NUMBER), pc.utf8_ltrim(self._raw, "$€£+"), None
        )
        days = pc.if_else(
            pc.match_substring_regex(self._raw, _DATE), pc.utf8_slice_codeunits(self._raw, 0, 10), None
        )
        days = pc.strptime(days, "%Y-%m-%d", "s", error_is_null=True).cast(pa.int64())
        known = pc.coalesce(numbers.cast(pa.float64()), days.cast(pa.float64())).to_numpy(False)
        return np.append(known, np.full(self._size, np.nan))
