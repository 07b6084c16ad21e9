"""Which custom rule makes a gradient wrong: the one that its own function's body contradicts."""

import itertools
import math
from functools import cache

from ...findings.diagnostic import DiagnosedError, Diagnostic
from ...findings.spans import Frame
from ...frontends import python
from ...frontends.native import NativeFunction
from ...frontends.program import CustomRule
from ...runtime.executable import RunFailure
from ..compilation import Compilation, Target
from ..wording import number_text
from . import mismatch_wording as say
from .differences import Slope, are_apart
from .directions import Trial
from .point import listed
from .subject import Subject

_MOST_BUILDS = 12
# A rule that is off by less than this may be the exact derivative of a function that is only approximated.
_NEAR_MISS = 1e-3


def rule_faults(subject: Subject, function: Target | None, trial: Trial, needs_proof: bool) -> list[Diagnostic]:
    """Without proof, a rule is blamed for being the only explanation left."""
    rules = {rule.function: rule for rule in subject.compilation.program.rules}
    found, epsilon = trial.comparison, subject.epsilon

    @cache
    def without(*names: str) -> Slope:
        return Slope(_slope_without(subject, function, frozenset(names), trial), 0.0, 0.0)

    def is_close(one: Slope, other: Slope) -> bool:
        return math.isfinite(one.value) and not are_apart(one, other, epsilon)

    suspects = [name for name in rules if not is_close(without(name), Slope(found.derivative, 0.0, 0.0))]
    testable = [name for name in suspects if math.isfinite(without(name).value)]
    groups = (group for size in range(1, len(testable) + 1) for group in itertools.combinations(testable, size))
    for group in itertools.islice(groups, _MOST_BUILDS):
        if is_close(without(*group), found.estimate):
            return [_wrong_rule(subject, rules[name], trial, without(*group).value) for name in group]
    if needs_proof or not suspects:
        return []
    return [_wrong_rule(subject, rules[suspects[0]], trial, None, [rules[name] for name in suspects[1:]])]


def _slope_without(subject: Subject, function: Target | None, names: frozenset[str], trial: Trial) -> float:
    """The derivative through these functions' bodies; NaN if they have none."""
    if function is None or isinstance(function, NativeFunction):
        return math.nan
    usual = subject.compilation
    try:
        program = python.lower(function, usual.program.arguments, directions=usual.directions, ignore_rules=names)
        compilation = Compilation(program, (), usual.directions, strong_zero=usual.strong_zero)
        compilation.ports = usual.ports
        if compilation.has_error:
            return math.nan
        return subject.slope(trial.direction.vector, compilation.link(compilation.derivative().module, subject.level))
    except (DiagnosedError, RunFailure):
        return math.nan


def _wrong_rule(
    subject: Subject, rule: CustomRule, trial: Trial, without: float | None, others: list[CustomRule] | None = None
) -> Diagnostic:
    found, details = trial.comparison, list(say.numbers(trial))
    if others:
        names = listed([f"`{item.function}`" for item in (rule, *others)], "or")
        message = f"The rule for {names} is wrong; their bodies cannot be differentiated to say which."
    else:
        message = f"`{rule.rule.name}` is not the derivative of `{rule.function}`."
    if without is not None:
        details.append(("without the rule", number_text(without / trial.direction.length)))
    ratio = found.derivative / found.estimate.value if found.estimate.value else math.inf
    help = "Check each term of the rule, and that each is multiplied by the incoming derivative."
    if abs(ratio + 1) < 1e-4:
        help = "The two are opposite: check the rule's sign."
    elif abs(ratio - 1) < _NEAR_MISS:
        help = (
            f"The two are close. If `{rule.function}` only approximates what the rule describes, that may be as meant."
        )
    if without is not None:
        help += f" Or drop the rule: the body of `{rule.function}` gives the right gradient."
    return Diagnostic(
        "wrong-gradient",
        f"{message} {say.both_numbers(trial)}",
        help,
        "warning" if abs(ratio - 1) < _NEAR_MISS else "error",
        _frames(subject, rule),
        details=tuple(details),
        related=tuple((f"the rule for `{item.function}`", item.rule.span) for item in others or () if item.rule.span),
    )


def _frames(subject: Subject, rule: CustomRule) -> tuple[Frame, ...]:
    """The calls that lead to the rule's first use."""
    locator, own = subject.locator, Frame(rule.rule.name, rule.rule.span)
    for call in subject.builds.sites.instructions:
        if call.is_call and locator.span(call) == rule.rule.span:
            return (*(frame for frame in locator.frames(call) if frame.span != rule.rule.span), own)
    return (own,)
