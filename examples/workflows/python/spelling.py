"""The step of towns.yaml. The file is imported once by each process, so this is the place to load a model."""

from __future__ import annotations

import difflib

TOWNS = ["Copenhagen", "Edinburgh", "Lisbon", "Ljubljana", "Marseille"]


def nearest_town(name: str) -> str | LookupError:
    matches = difflib.get_close_matches(name.title(), TOWNS, n=1, cutoff=0.7)
    return matches[0] if matches else LookupError(f"no town is spelled like {name}")


def correct(items: list[dict[str, str]]) -> list[str | LookupError]:
    """Gives one answer for each item. An exception in the list fails only its own record."""
    return [nearest_town(item["name"]) for item in items]
