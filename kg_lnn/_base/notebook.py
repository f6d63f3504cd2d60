"""Tables for notebooks."""

import html
from collections.abc import Iterable, Sequence


def html_table(caption: str, columns: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    def cell(value: str | float | None) -> str:
        if isinstance(value, str):
            return f'<td style="text-align:left">{html.escape(value)}</td>'
        return f"<td>{'' if value is None else format(value, ',' if isinstance(value, int) else '.2f')}</td>"

    head = "".join(f"<th>{html.escape(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(caption)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )
