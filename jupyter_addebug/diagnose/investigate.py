"""From a request to its report."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..findings.diagnostic import DiagnosedError, Diagnostic
from ..frontends.structure import flatten, rebuild
from ..report.model import Report
from ..runtime.executable import RunFailure
from .arguments import Parameters, check_scalar_result, check_wrt, function_name, overlapping_arguments
from .compilation import Compilation, lower
from .describe import describe_analysis, describe_diagnostics, describe_program
from .describe.stages import derivative_stage, optimised_stage
from .describe.tape import tape_entries
from .failures import describe_failure, describe_overlap
from .request import Request


def investigate(request: Request) -> Report:
    report = Report(request.title or function_name(request.function), mode=request.mode, engine=request.engine)
    with _contained(report):
        _investigate(request, report)
    with _contained(report):
        describe_diagnostics(report)
    return report


@contextmanager
def _contained(report: Report) -> Iterator[None]:
    try:
        yield
    except DiagnosedError as error:
        report.diagnostics += error.diagnostics
    except Exception as error:
        message = f"jupyter_addebug failed with {type(error).__name__}: {error}"
        details = (("traceback", traceback.format_exc()),)
        report.diagnostics.append(Diagnostic("internal-error", message, "Please report this.", details=details))


def _investigate(request: Request, report: Report) -> None:
    function = request.function
    parameters = Parameters(function)
    leaves: list[Any] = []
    values = parameters.bind(request.args, request.kwargs)
    arguments = {name: flatten(value, leaves) for name, value in zip(parameters.names, values, strict=True)}
    wrt = request.wrt or tuple(parameters.names[:1])
    check_wrt(function, arguments, wrt, allow_int=True)
    program = lower(function, arguments, ("reverse",))
    describe_program(report, program)
    check_scalar_result(function, program.result)
    compilation = Compilation(program, wrt, strong_zero=request.strong_zero)
    report.diagnostics += compilation.faults
    with _contained(report):
        describe_analysis(report, compilation)
    if compilation.has_error:
        return
    module, records = compilation.derivative()
    report.stages.append(derivative_stage(compilation, module))
    report.tape = tape_entries(records, compilation.locator, None)
    executable = compilation.link(module, level=2)
    report.stages.append(optimised_stage(compilation, module, executable.linked.optimised_text))
    ports = compilation.ports
    if pair := overlapping_arguments(ports.inputs, leaves, executable.binding.written):
        raise DiagnosedError(describe_overlap(compilation, *pair))
    try:
        with executable.start(leaves, request.tape_limit) as run:
            run.forward(has_tape=True)
            report.value = rebuild(program.result, iter(run.read(ports.outputs)))
            gradients = run.reverse([1.0])
    except RunFailure as error:
        raise DiagnosedError(describe_failure(compilation, error)) from None
    report.gradient = {port.name: value for port, value in zip(executable.active_inputs, gradients, strict=True)}
