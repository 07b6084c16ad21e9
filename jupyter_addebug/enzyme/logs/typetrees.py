"""Enzyme's type trees in words."""

import re
from itertools import groupby

TREE = r"\{(?:\[[-\d, ]*+\]:[\w@]++(?:, )?)*+\}"
_ENTRY = re.compile(r"\[((?:-?\d{1,20}+,?+ ?+){0,12}+)\]:([\w@]+)")
_WORDS = {"Pointer": "pointer", "Integer": "integer", "Anything": "any type", "Unknown": "unknown"}
_EVERYWHERE = -1
_MOST_PARTS = 6

_Entries = list[tuple[tuple[int, ...], str]]


def describe_tree(tree: str) -> str:
    """`{[-1]:Pointer, [-1,0]:Float@double}` is "pointer to (double at byte 0)"."""
    entries = [(tuple(map(int, re.findall(r"-?\d+", path))), name) for path, name in _ENTRY.findall(tree)]
    return _describe(sorted(entry for entry in entries if entry[0]), is_memory=False) or "unknown type"


def _describe(entries: _Entries, is_memory: bool) -> str:
    """A path's first number is a byte offset, and each further one an offset behind the pointer found there."""
    places = []
    for offset, group in groupby(entries, lambda entry: entry[0][0]):
        here = list(group)
        behind = [(path[1:], name) for path, name in here if len(path) > 1]
        name = _WORDS.get(here[0][1], here[0][1].removeprefix("Float@"))
        places.append((offset, f"pointer to ({_describe(behind, is_memory=True)})" if behind else name))
    parts = []
    for name, run in groupby(places, lambda place: place[1]):
        offsets = [offset for offset, _ in run]
        if offsets[0] == _EVERYWHERE:
            parts.append(f"{name} throughout" if is_memory else name)
        else:
            parts.append(f"{name} at {_bytes(offsets)}")
    return ", ".join(parts[:_MOST_PARTS] + ["…"] * (len(parts) > _MOST_PARTS))


def _bytes(offsets: list[int]) -> str:
    first, last = offsets[0], offsets[-1]
    if len(offsets) == 1:
        return f"byte {first}"
    if last - first == len(offsets) - 1:
        return f"bytes {first}-{last}"
    return "bytes " + ", ".join(map(str, offsets if len(offsets) <= 4 else [*offsets[:3], "…", last]))
