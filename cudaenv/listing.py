"""Long lists in messages."""

from collections.abc import Iterable


def first_of(items: Iterable[object], most: int) -> list[str]:
    """The first items, and then `and 5 more` if there are others."""
    texts = list(map(str, items))
    return [*texts[:most], f"and {len(texts) - most} more"] if len(texts) > most else texts
