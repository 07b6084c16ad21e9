"""The memory in which compiled code runs. Between calls, every adjoint in it is zero."""

import ctypes
import mmap
import os
import resource
import struct
import threading
import weakref
from typing import Protocol

import numpy as np

from .address_space import HEADER, MARGIN, address_space, usable_memory

# A call that used more than this gives its pages back; a smaller one keeps them warm for the next.
_KEPT_BYTES = 1 << 29
_LIMITS = struct.Struct("4Q")
_WORD = struct.Struct("Q")


class Tenant(Protocol):
    def move_out(self) -> None:
        """Saves whatever it still needs from the workspace."""


class Workspace:
    def __init__(self) -> None:
        self.space = address_space()
        self.memory = self.space.reserve()
        self.base = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        self.lock = threading.Lock()
        # A forward pass whose reverse is still to come.
        self.tenant: weakref.ref[Tenant] | None = None
        # True while adjoints may be other than zero.
        self.is_dirty = False
        self.heap_bytes = min(usable_memory(), self.space.region_bytes - MARGIN)
        stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
        # Threads get a small stack when there is no limit.
        self._stack_budget = (stack if stack > 0 else 2 << 20) * 3 // 4

    def prepare(self) -> None:
        """Call with the lock held, before writing anything."""
        if self.tenant is not None:
            if tenant := self.tenant():
                tenant.move_out()
            self.tenant = None
        if self.is_dirty:
            space, size = self.space, self.heap_used
            for start in (space.shadow_offset, space.shadow_offset + space.tangent_offset):
                ctypes.memset(self.base + start, 0, size)
            self.is_dirty = False

    def set_limits(self, heap_start: int, tape_limit: int) -> None:
        base, space = self.base, self.space
        tape_end = base + space.tape_offset + min(tape_limit, space.region_bytes - MARGIN)
        _LIMITS.pack_into(self.memory, 0, base + heap_start, base + self.heap_bytes, tape_end, self._stack_budget)

    @property
    def heap_used(self) -> int:
        return max(int(_WORD.unpack_from(self.memory, HEADER["HEAP_TOP"])[0]) - self.base, 0)

    @property
    def tape_used(self) -> int:
        """Meaningful after an augmented forward pass that did not fail."""
        return int(_WORD.unpack_from(self.memory, HEADER["TAPE_TOP"])[0]) - self.base - self.space.tape_offset

    @property
    def failure(self) -> tuple[int, int, int, int]:
        return struct.unpack_from("4q", self.memory, HEADER["FAILURE"])

    def view(self, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        return np.ndarray(shape, dtype, self.memory, offset)

    def trim(self, tape_bytes: int) -> None:
        if self.heap_used + tape_bytes > _KEPT_BYTES and not self.is_dirty:
            self.memory.madvise(mmap.MADV_DONTNEED)


_pool: list[Workspace] = []
# A lock that another thread held at the fork would never be released in the child.
os.register_at_fork(after_in_child=_pool.clear)


def acquire() -> Workspace:
    """A free workspace, locked. The caller releases its `lock`."""
    for workspace in _pool:
        if workspace.lock.acquire(blocking=False):
            return workspace
    workspace = Workspace()
    workspace.lock.acquire()
    _pool.append(workspace)
    return workspace
