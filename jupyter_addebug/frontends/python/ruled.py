from .routines import Routine


class RuledRoutine(Routine):
    pass
