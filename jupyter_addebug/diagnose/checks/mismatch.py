"""The check against finite differences, and what to blame when it fails."""

from collections.abc import Callable, Iterator

import numpy as np

from ...findings.diagnostic import Diagnostic
from ...findings.spans import Frame
from ...ir.model import Instruction
from ...report.model import Check, CheckPoint
from ..compilation import Target
from ..tracing.decisions import stops_of
from . import mismatch_wording as say
from .differences import Comparison, Slope, are_apart
from .directions import Trial, compare, trials
from .nonfinite import hidden_by_strong_zero
from .rule_faults import rule_faults
from .subject import Subject

_MOST_EXPLAINED, _MOST_SITES = 4, 12


class Checker:
    def __init__(self, subject: Subject, function: Target | None) -> None:
        self._subject = subject
        self._function = function
        self._found: dict[object, Diagnostic] = {}
        # The stopped gradients, once the check has had to hold them still.
        self._stops: list[Instruction] = []

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return list(self._found.values())

    def check(self, movable: np.ndarray, advance: Callable[[], None]) -> Check:
        done, explained = [], 0
        for trial in trials(self._subject, movable):
            advance()
            if trial.comparison.is_suspect:
                trial = self._allow_for_stops(trial)
            if trial.comparison.is_suspect and (explained < _MOST_EXPLAINED or self._subject.seconds < 1e-3):
                explained += 1
                trial = self._explain(trial)
            done.append(trial)
        points = [
            CheckPoint(way.label, *(number / way.length for number in (found.derivative, *found.estimate[:2])))
            for way, found in done
        ]
        return Check(*say.summary(done, self.diagnostics, movable, bool(self._stops)), points)

    def _add(self, *diagnostics: Diagnostic) -> None:
        for diagnostic in diagnostics:
            place = diagnostic.location
            self._found.setdefault((diagnostic.code, place and (place.file, place.line)), diagnostic)

    def _pinned(self, trial: Trial, sites: list[Instruction]) -> Comparison:
        return compare(self._subject, trial.direction, self._subject.pinning([*self._stops, *sites]))

    def _allow_for_stops(self, trial: Trial) -> Trial:
        subject = self._subject
        stops = stops_of(subject.compilation, subject.builds.cuts)
        if not stops:
            return trial
        held = compare(subject, trial.direction, subject.pinning(stops))
        if self._are_alike(held, trial.comparison):
            return trial
        self._stops = stops
        self._add(say.stopped(subject, stops, trial))
        return Trial(trial.direction, held)

    def _are_alike(self, one: Comparison, other: Comparison) -> bool:
        sides = zip((one.left or one.estimate, one.right or one.estimate), (other.left, other.right), strict=True)
        is_apart = any(are_apart(first, second or other.estimate, self._subject.epsilon) for first, second in sides)
        return not is_apart and bool(one.jump) == bool(other.jump)

    def _explain(self, trial: Trial) -> Trial:
        """The trial, with its outcome corrected where the suspicion proves groundless."""
        found = trial.comparison
        swayed = self._swayed(trial)
        if found.outcome == "corner":
            swayed = [site for site in swayed if self._subject.decisions.tie(site)]
        smooth = self._pinned(trial, swayed) if swayed else found
        is_swayed = bool(swayed) and not self._are_alike(smooth, found)
        if is_swayed:
            for site in self._culprits(trial, swayed, smooth):
                self._add((say.kink if found.outcome == "corner" else say.wrong_branch)(self._subject, site, trial))
        if smooth.is_suspect:
            rest = self._explain_smooth(Trial(trial.direction, smooth))
            return trial if is_swayed else Trial(trial.direction, rest)
        return trial if is_swayed else Trial(trial.direction, smooth)

    def _swayed(self, trial: Trial) -> list[Instruction]:
        """The decisions that change within the steps that the estimate rests on."""
        subject, found = self._subject, trial.comparison
        value, sites = subject.pinning(self._stops), {}
        step = max(slope.step for slope in (found.estimate, found.left, found.right) if slope) or subject.epsilon**0.5
        for distance in (step / 1000, -step / 1000, step, -step):
            value(subject.point + distance * trial.direction.vector)
            sites |= dict.fromkeys(subject.decisions.swayed())
        return list(sites)

    def _culprits(self, trial: Trial, swayed: list[Instruction], smooth: Comparison) -> list[Instruction]:
        """Those that change the slope when only they are free; failing that, when only they are pinned."""
        if len(swayed) == 1:
            return swayed

        def alone() -> Iterator[Instruction]:
            for site in swayed[:_MOST_SITES]:
                if not self._are_alike(self._pinned(trial, [other for other in swayed if other is not site]), smooth):
                    yield site

        needed = (site for site in swayed[:_MOST_SITES] if self._are_alike(self._pinned(trial, [site]), smooth))
        return list(alone()) or [next(needed, swayed[0])]

    def _explain_smooth(self, trial: Trial) -> Comparison:
        """For a disagreement that no decision accounts for."""
        subject, found = self._subject, trial.comparison
        if subject.compilation.strong_zero and (hidden := hidden_by_strong_zero(subject, trial.direction.vector)):
            self._add(say.wrong_strong_zero(hidden, trial))
            return found
        if found.outcome == "corner":
            # Close to a corner, and not on it.
            exact = Slope(found.derivative, 0.0, 0.0)
            sides = [side for side in (found.left, found.right) if side and not are_apart(side, exact, subject.epsilon)]
            return (
                found._replace(outcome="agrees", estimate=sides[0]) if sides else found._replace(outcome="inconclusive")
            )
        if found.holds_locally:
            return found._replace(outcome="inconclusive")
        is_noise = self._could_be_rounding(trial)
        if faults := rule_faults(subject, self._function, trial, needs_proof=is_noise):
            self._add(*faults)
        elif is_noise:
            return found._replace(outcome="inconclusive")
        else:
            main = subject.compilation.program.functions[subject.compilation.program.main]
            self._add(say.unexplained((Frame(main.name, main.span),), trial))
        return found

    def _could_be_rounding(self, trial: Trial) -> bool:
        """Each value's rounding moves the result by up to its size times its adjoint, as in `(x + 1e17) - 1e17`."""
        subject, found = self._subject, trial.comparison
        trace = subject.builds.trace(subject.level)
        subject.derivatives(trial.direction.vector if subject.is_forward else subject.weights)
        values, step = trace.values(), found.estimate.step
        for instruction, derivative in trace.derivatives().items():
            if instruction in values:
                size, slope = (
                    max(abs(seen.low or 0), abs(seen.high or 0)) for seen in (values[instruction], derivative)
                )
                if subject.is_forward and 0 < slope * step < subject.epsilon * size:
                    return True
                gap = abs(found.derivative - found.estimate.value)
                if not subject.is_forward and gap * step < subject.epsilon * size * slope:
                    return True
        return False
