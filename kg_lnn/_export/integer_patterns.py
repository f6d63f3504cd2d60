"""A range of whole numbers as a regular expression, since core SHACL cannot read a number out of a text."""


def range_pattern(low: int, high: int) -> str:
    """It matches a text that begins with such a number, with any leading zeros."""
    signs = (("", max(low, 0), high), ("-", max(-high, 0), -low))
    parts = [f"{sign}0*({_of_any_length(first, last)})" for sign, first, last in signs if first <= last]
    return f"^({'|'.join(parts)})([^0-9]|$)"


def _of_any_length(first: int, last: int) -> str:
    lengths = range(len(str(first)), len(str(last)) + 1)
    return "|".join(
        _between(str(max(first, 10 ** (n - 1) * (n > 1))), str(min(last, 10**n - 1))) for n in lengths
    )


def _between(first: str, last: str) -> str:
    """Both have the same number of digits."""
    if first == last:
        return first
    if first[0] == last[0]:
        return f"{first[0]}({_between(first[1:], last[1:])})"
    zeros, nines = (digit * (len(first) - 1) for digit in "09")
    below = [f"{first[0]}({_between(first[1:], nines)})"] if first[1:] != zeros else []
    above = [f"{last[0]}({_between(zeros, last[1:])})"] if last[1:] != nines else []
    lowest, highest = int(first[0]) + len(below), int(last[0]) - len(above)
    whole = f"[{lowest}-{highest}]" + f"[0-9]{{{len(zeros)}}}" * bool(zeros)
    return "|".join([*below, *[whole] * (lowest <= highest), *above])
