"""What the text of all queries shares: they are built as lists of lines."""

from collections.abc import Iterable


def block(opening: str, lines: Iterable[str], closing: str = "}") -> list[str]:
    return [opening, *(f"  {part}" for line in lines for part in line.split("\n")), closing]


def listing(opening: str, items: Iterable[str], closing: str) -> list[str]:
    """One item on a line, with commas between them."""
    lines = list(items)
    return block(opening, [*(f"{line}," for line in lines[:-1]), *lines[-1:]], closing)


def joined(separator: str, parts: Iterable[list[str]]) -> list[str]:
    return [line for part in parts for line in [separator, *part]][1:]


def double(value: float) -> str:
    """Without an exponent it would be a decimal, whose arithmetic differs from engine to engine."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"
