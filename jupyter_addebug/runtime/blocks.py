"""The blocks that a running program has allocated, read from the headers that `core.ll` writes."""

import numpy as np

from .workspace import Workspace

HEADER_BYTES = 64
# In words before a block. The runtime leaves the label alone, so a program may say there what made the block.
COUNT, SIZE, SIZE_CLASS, LABEL = 1, 2, 3, 5


class Blocks:
    def __init__(self, workspace: Workspace, heap_start: int) -> None:
        self._workspace = workspace
        self._words = np.frombuffer(workspace.memory, np.int64)
        self._offsets: list[int] = []
        self._end = heap_start

    def live(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their addresses, sizes and labels."""
        words = self._words
        while self._end < self._workspace.heap_used:
            self._offsets.append((self._end + HEADER_BYTES) // 8)
            self._end += HEADER_BYTES + (1 << int(words[self._offsets[-1] - SIZE_CLASS]))
        starts = np.array(self._offsets, np.int64)
        starts = starts[words[starts - COUNT] > 0]
        return self._workspace.base + 8 * starts, words[starts - SIZE], words[starts - LABEL]
