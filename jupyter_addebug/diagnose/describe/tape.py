"""What the tape holds."""

from collections.abc import Mapping, Sequence

from ...ir.model import Instruction, Value
from ...report.model import TapeEntry
from ...transform.tape import Record
from ..locator import Locator
from ..wording import operation_phrase, variable_name

_BOOKKEEPING = {"came.from": "which branch was taken", "iteration": "a loop's number of turns"}


def tape_entries(records: Sequence[Record], locator: Locator, counts: Mapping[Record, int] | None) -> list[TapeEntry]:
    """`counts` says how often each record was written. A value counts against the line whose derivative needs it."""
    entries: dict[tuple[object, ...], TapeEntry] = {}
    for record in records:
        for value, user in record.needed_by.items():
            frames = locator.frames(user)
            if not frames or (counts is not None and not counts.get(record)):
                continue
            entry = TapeEntry(frames[-1].function, _what(value, locator), value.type.text, locator.span(user))
            entry = entries.setdefault((entry.function, entry.what, entry.type, entry.span), entry)
            if counts is not None:
                entry.bytes = (entry.bytes or 0) + counts[record] * value.type.size
    return sorted(entries.values(), key=lambda entry: -(entry.bytes or 0))


def _what(value: Value, locator: Locator) -> str:
    name = variable_name(value, locator)
    if value.type.is_pointer:
        return f"an address in `{name}`" if name else "an address"
    if name:
        return f"`{value.name if '.shape' in value.name or '.stride' in value.name else name}`"
    if not isinstance(value, Instruction):
        return "an argument"
    return _BOOKKEEPING.get(value.name) or f"the result of {operation_phrase(value, locator)}"
