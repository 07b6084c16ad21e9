"""Enzyme's activity and derivative as stages of the report, and the lines on which its activity differs from ours."""

import re
from collections import defaultdict

from ...findings.diagnostic import Diagnostic
from ...findings.spans import Span
from ...findings.symbols import readable_name
from ...frontends.program import Program
from ...report.model import Activity, LineNote, Listing, Report, Stage
from ..describe.stages import scanned
from .handover import Handover, untagged

_ARITHMETIC = re.compile(r" = (?:f(?:add|sub|mul|div|neg) |(?:tail )?call [\w ]*(?:double|float) @)")
_DERIVATIVE = re.compile(r"(augmented_|fwddiffe\d*|diffe\d*)(.+?)(?:\.\d+)?")
_ROLES = {"a": "augmented forward", "f": "forward", "d": "reverse"}
_MOST_LINES = 8


def add_stages(report: Report, handover: Handover) -> None:
    program = handover.program
    if handover.answer.activity:
        report.stages.append(_activity_stage(handover))
    if result := handover.result:

        def listing(symbol: str, start: int, end: int) -> Listing | None:
            if match := _DERIVATIVE.fullmatch(symbol):
                return Listing(_name(program, match[2], report), start, end, _ROLES[symbol[0]])
            return (
                Listing(_name(program, symbol, report), start, end, "with derivatives inlined")
                if symbol == "addebug.entry" or symbol in program.functions
                else None
            )

        report.stages.append(
            scanned(Stage("enzyme-derivative", "Enzyme's derivative", untagged(result.text)), program, listing)
        )


def _name(program: Program, symbol: str, report: Report | None = None) -> str:
    if symbol.startswith("addebug."):
        return (report and report.entry) or program.functions[program.main].name
    info = program.functions.get(symbol)
    return info.name if info else readable_name(symbol)


def _activity_stage(handover: Handover) -> Stage:
    """Enzyme prints the instructions of what it differentiates, after O3, and not their blocks."""
    by_function: dict[str, dict[str, bool]] = defaultdict(dict)
    for printed in handover.answer.activity:
        verdicts = by_function[printed.symbol]
        verdicts[printed.value] = bool(verdicts.get(printed.value) or printed.is_active)
    stage, lines = Stage("enzyme-activity", "Enzyme's activity", ""), list[str]()
    for symbol, verdicts in by_function.items():
        start = len(lines)
        lines.append(f"; @{symbol}, as Enzyme sees it after O3")
        for text, is_active in verdicts.items():
            reason = f"Enzyme treats it as {'active' if is_active else 'constant'}."
            stage.notes[len(lines)] = LineNote(
                span=handover.span_of(text), activity=Activity(is_active, is_active, reason)
            )
            lines.append(f"  {untagged(text)}")
        stage.listings.append(Listing(_name(handover.program, symbol), start, len(lines)))
    stage.text = "\n".join(lines) + "\n"
    return stage


def compare_activity(report: Report, handover: Handover) -> list[Diagnostic]:
    """By source line, because the two engines see different instructions. Marks the report's main stage."""
    main = next((stage for stage in report.stages if stage.key == "simplified"), None)
    if main is None:
        return []
    theirs: dict[Span, bool] = defaultdict(bool)
    for printed in handover.answer.activity:
        if _ARITHMETIC.search(printed.value) and (span := handover.span_of(printed.value)):
            theirs[Span(span.file, span.line)] |= bool(printed.is_active)
    ours: dict[Span, list[int]] = defaultdict(list)
    lines = main.text.split("\n")
    for number, note in main.notes.items():
        if note.span and note.activity and _ARITHMETIC.search(lines[number]):
            ours[Span(note.span.file, note.span.line)].append(number)
    found = []
    for span in sorted(ours.keys() & theirs, key=lambda span: span.line):
        if theirs[span] != any((verdict := main.notes[number].activity) and verdict.active for number in ours[span]):
            words = ("active", "constant") if theirs[span] else ("constant", "active")
            found.append((f"{words[0]} for Enzyme, {words[1]} for the built-in engine", span))
            for number in ours[span]:
                main.notes[number] = LineNote(
                    **vars(main.notes[number]) | {"remark": f"Enzyme treats this line as {words[0]}."}
                )
    if not found:
        return []
    count = f"{len(found)} lines" if len(found) > 1 else "this line"
    return [
        Diagnostic(
            "engines-differ",
            f"The engines differ on the activity of {count}: "
            + ("it is " if len(found) == 1 else "the first is ")
            + f"{found[0][0]}.",
            "Counting a constant as active only costs time. Counting an active value as constant loses its derivative.",
            "note",
            (handover.frame_at(found[0][1]),),
            related=tuple(found[1:_MOST_LINES]),
        )
    ]
