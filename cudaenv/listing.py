"""Long lists in messages."""

from collections.abc import Iterable


def first_of(items: Iterable[object], most: int) -> list[str]:
    """The first items, and then `and 5 more` if there are others."""
    texts = list(map(str, items))
    return [*texts[:most], f"and {len(texts) - most} more"] if len(texts) > most else texts


def listed(names: Iterable[str], most: int = 2) -> str:
    """For a sentence: `a, b and c`, or `a, b and 5 more`. Each name is given once."""
    unique = list(dict.fromkeys(names))
    if len(unique) > most + 1:
        *shown, rest = first_of(unique, most)
        return f"{', '.join(shown)} {rest}"
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))
