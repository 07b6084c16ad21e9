"""Who calls whom."""

import networkx

from ..ir.flow import reverse_postorder
from ..ir.model import Function, Instruction
from ..rules.calls import CallKind, call_kind


def defined_callee(instruction: Instruction) -> Function | None:
    """The callee, if the instruction is a call that we follow."""
    return instruction.callee if instruction.is_call and call_kind(instruction) is CallKind.DEFINED else None


class CallGraph:
    """The defined functions that the entry can reach by direct calls."""

    def __init__(self, entry: Function) -> None:
        self.callees: dict[Function, list[Function]] = {}
        self.call_sites: dict[Function, list[Instruction]] = {entry: []}
        # Callers come before their callees, recursion apart.
        self.functions = reverse_postorder(entry, self._scan)
        graph = networkx.DiGraph(self.callees)
        groups = networkx.condensation(graph)
        # Groups of mutually recursive functions, callees first.
        self.bottom_up: list[set[Function]] = [
            groups.nodes[group]["members"] for group in reversed(list(networkx.topological_sort(groups)))
        ]
        self.recursive = {
            function for group in self.bottom_up for function in group if group.intersection(self.callees[function])
        }

    def _scan(self, function: Function) -> list[Function]:
        found: dict[Function, None] = {}
        for instruction in function.instructions:
            if callee := defined_callee(instruction):
                self.call_sites.setdefault(callee, []).append(instruction)
                found[callee] = None
        self.callees[function] = list(found)
        return self.callees[function]
