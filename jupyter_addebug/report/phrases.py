"""Wording that the text and the static HTML share. Both are drawn from the stored form."""

from collections import Counter
from typing import Any

from .packing import Json

SHOWN_ENTRIES = 8
SHOWN_FRAMES = 8


def verdict(stored: Json) -> str:
    counts = Counter(diagnostic["severity"] for diagnostic in stored["diagnostics"])
    found = [f"{counts[kind]} {kind}{'s' * (counts[kind] > 1)}" for kind in ("error", "warning") if counts[kind]]
    if found:
        return ", ".join(found)
    return "No known error" if stored["kind"] == "log" else "No problem found"


def place(location: Json) -> str:
    if label := location.get("label"):
        return f"{label}, line {location['line']}"
    return f"{location['file']}:{location['line']}"


def evidence(diagnostic: Json) -> list[tuple[str, str]]:
    """The labelled facts that follow a diagnostic's message."""
    rows = [(label, text) for label, text in diagnostic["details"]]
    rows += [(related["label"], place(related["location"])) for related in diagnostic["related"]]
    path = diagnostic["path"]
    if len(path) > SHOWN_FRAMES:
        path = [*path[:3], f"({len(path) - 7} more)", *path[-4:]]
    if len(path) > 1:
        rows.append(("calls", " → ".join(path)))
    if diagnostic["instruction"]:
        rows.append(("instruction", diagnostic["instruction"].strip()))
    return rows


def results(stored: Json) -> list[tuple[str, str]]:
    rows = [] if stored["value"] is None else [("value", shown_value(stored["value"]))]
    rows += [(f"∂/∂{name}", shown_value(value)) for name, value in (stored["gradient"] or {}).items()]
    if stored["check"]:
        rows.append(("check", stored["check"]["summary"]))
    return rows


def shown_value(value: Any, room: int = 3 * SHOWN_ENTRIES) -> str:
    if isinstance(value, dict):
        return _shown_summary(value)
    if isinstance(value, list):
        count = max(min(len(value), SHOWN_ENTRIES, room), 1)
        entries = [shown_value(entry, max(room // count, 2)) for entry in value[:count]]
        return f"[{', '.join(entries + ['…'] * (len(value) > count))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _shown_summary(summary: Json) -> str:
    facts = [f"shape {tuple(summary['shape'])}"]
    if summary["low"] is not None:
        facts.append(f"from {shown_value(summary['low'])} to {shown_value(summary['high'])}")
    if summary["nonfinite"]:
        facts.append(f"{summary['nonfinite']:,} not finite, the first at {summary['nonfinite_at'][0]}")
    first = [shown_value(entry) for entry in summary["first"][:4]]
    return f"[{', '.join([*first, '…'])}] {', '.join(facts)}"
