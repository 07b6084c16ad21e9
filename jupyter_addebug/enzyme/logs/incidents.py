"""Cuts a log into its separate errors."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from .kinds import Kind, all_kinds
from .traces import Trace

_HEADER = re.compile(
    r"ERROR:|(?<![^\s:)])(?<!causing )(?:error|warning|remark)(?:\[E\d+\])?: "
    r"|^\s*+(?:Warning|caused by): |Error During Test"
)
_WENT_ON = re.compile(r"(?i)warning|remark")
_HEADER_PREFIX = re.compile(r"\s*+(?:(?:LoadError|InitError): )*+")


@dataclass
class Incident:
    """One error or warning: the lines from `start` to `end`, end excluded."""

    start: int
    end: int = 0
    # Where the error before it ended. What lies between may have been printed for this one.
    previous_end: int = 0
    # The line that announces it, and the text on that line after `ERROR:`.
    header_line: int | None = None
    header: str = ""
    # Whether it was announced as a warning.
    went_on: bool = False
    # Whether Julia announced it as an exception, which has a stack of its own.
    is_thrown: bool = False
    # Whether a mark begins its line, as it does in Enzyme's output and seldom in a sentence.
    has_leading_mark: bool = False
    # The lines on which each kind's marks stand.
    hits: dict[Kind, list[int]] = field(default_factory=dict)
    marks: set[str] = field(default_factory=set)
    traces: list[Trace] = field(default_factory=list)
    # The header of the incident just before, if that one had no stack of its own.
    earlier_header: str = ""

    @property
    def has_host(self) -> bool:
        return bool(self.traces) and self.traces[-1].is_host

    @property
    def is_known_error(self) -> bool:
        return any(not kind.general and kind.severity == "error" for kind in self.hits) and not self.went_on

    def accepts(self, kind: Kind, mark: str) -> bool:
        """Whether a mark continues this error, as a message does its heading."""
        if self.has_host or (mark in self.marks and not kind.general):
            return False
        if kind in self.hits:
            return True
        if self.traces:
            return False
        return all(
            other.severity == kind.severity and (other.general or kind.general or kind.follows) for other in self.hits
        )


def find_incidents(lines: list[str], traces: list[Trace]) -> list[Incident]:
    starts = {trace.start: trace for trace in traces}
    hits = _find_marks(lines)
    headers = {
        index: match
        for index, line in enumerate(lines)
        if ("rror" in line or "RROR" in line or "arning: " in line or "remark: " in line or "caused by" in line)
        and (match := _HEADER.search(line))
    }
    incidents = [Incident(0)]
    for index in sorted(starts.keys() | hits.keys() | headers.keys()):
        if header := headers.get(index):
            text = lines[index][header.end() :]
            incident = Incident(index, header_line=index, header=_HEADER_PREFIX.sub("", text, 1))
            incident.went_on = bool(_WENT_ON.search(header[0]))
            incident.is_thrown = header[0] == "ERROR:"
            incidents.append(incident)
        if on_line := hits.get(index):
            if not incidents[-1].accepts(*on_line[0]):
                incidents.append(Incident(index))
            for kind, mark in on_line:
                incidents[-1].hits.setdefault(kind, []).append(index)
                incidents[-1].marks.add(mark)
                incidents[-1].has_leading_mark |= lines[index].lstrip().startswith(mark.rstrip())
        if trace := starts.get(index):
            if incidents[-1].has_host or (incidents[-1].traces and not trace.is_host):
                incidents.append(Incident(index))
            incidents[-1].traces.append(trace)
    for incident, end in zip(incidents, [*(later.start for later in incidents[1:]), len(lines)], strict=True):
        incident.end = end
    incidents = [incident for incident in _fold_aftermaths(incidents) if incident.hits or incident.traces]
    for earlier, later in pairwise(incidents):
        later.previous_end = min(later.start, max([earlier.start + 1, *(trace.end for trace in earlier.traces)]))
    return incidents


def _find_marks(lines: list[str]) -> dict[int, list[tuple[Kind, str]]]:
    """The marks on each line, in the table's order."""
    text = "\n".join(lines) + "\n"
    ends = list(accumulate(len(line) + 1 for line in lines))
    hits: dict[int, list[tuple[Kind, str]]] = {}
    for kind in all_kinds():
        for mark in kind.marks:
            position = text.find(mark)
            while position >= 0:
                index = bisect_right(ends, position)
                hits.setdefault(index, []).append((kind, mark))
                position = text.find(mark, ends[index])
    return hits


def _fold_aftermaths(incidents: list[Incident]) -> list[Incident]:
    """A message that only follows from the errors above it, such as an abort, gives them its stack."""
    kept: list[Incident] = []
    waiting: list[Incident] = []
    earlier_header = ""
    for incident in incidents:
        if waiting and incident.hits and all(kind.follows for kind in incident.hits):
            while waiting and incident.traces:
                waiting.pop().traces += incident.traces
            continue
        incident.earlier_header = earlier_header
        kept.append(incident)
        if incident.traces:
            waiting, earlier_header = [], ""
            continue
        # A mark with no header may be someone's sentence, unless it is of a kind that is printed without one.
        is_printed = incident.header_line is not None or any(kind.follows for kind in incident.hits)
        if incident.is_known_error and is_printed and not incident.is_thrown:
            waiting.append(incident)
        if not incident.went_on:
            earlier_header = incident.header or earlier_header
    return kept
