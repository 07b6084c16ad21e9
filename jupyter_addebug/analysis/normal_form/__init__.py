"""Rewrites that leave analysis and differentiation a small language.

In normal form, values are scalars, memory comes from `addebug.allocate`, calls are direct, a function has one
return and one caller (recursion apart), and each loop has one way in, one way back and a counter.
"""

import re

from ...ir.editing import module_of
from ...ir.model import Module
from .contexts import copy_callees
from .indirect_calls import resolve_indirect_calls
from .library_calls import lower_library_calls
from .scalars import scalarise
from .shape import shape_control_flow
from .sinking import sink_into_branches


def normalise(module: Module, entry: str, shares_callees: bool) -> Module:
    """Changes the module's functions, and returns a module of those that the entry needs."""
    for variable in module.variables.values():
        variable.suffix = "".join(re.findall(r", align \d+", variable.suffix))
    for function in module.definitions:
        lower_library_calls(module, function)
    resolve_indirect_calls(module)
    scalarise(module)
    for function in module.definitions:
        shape_control_flow(module, function)
        sink_into_branches(function)
    copy_callees(module.functions[entry], shares_callees)
    return module_of([module.functions[entry]], like=module)
