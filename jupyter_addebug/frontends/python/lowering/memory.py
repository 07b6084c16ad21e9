"""Numba's runtime, in terms of the workspace."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.runtime.context import NRTContext

from ....ir import intrinsics
from ..value_types import members_of
from .builder import I64, POINTER, VOID, Builder

_POINTER_BYTES = 8


class Memory(NRTContext):
    """An array's owner is its data. A list's owner is a cell that points at its items, which can move."""

    def __init__(self, context: Any) -> None:
        super().__init__(context, enabled=True)
        self._is_counting = True

    @contextlib.contextmanager
    def uncounted(self) -> Iterator[None]:
        before, self._is_counting = self._is_counting, False
        try:
            yield
        finally:
            self._is_counting = before

    def count(self, builder: Builder, function: str, owner: ir.Value) -> None:
        if self._is_counting and not isinstance(owner, ir.Constant):
            Builder.call_named(builder, function, VOID, [builder.bitcast(owner, POINTER)])

    def _call_incref_decref(self, builder: Builder, typ: types.Type, value: ir.Value, funcname: str) -> None:
        if not self._is_counting or not self._context.data_model_manager[typ].contains_nrt_meminfo():
            return
        if type(typ) is types.Array:
            self.count(builder, funcname, builder.extract_value(value, 0))
        elif (members := members_of(typ)) is not None:
            for index, member in enumerate(members):
                self._call_incref_decref(builder, member, builder.extract_value(value, index), funcname)
        else:
            for _, owner in self.get_meminfos(builder, typ, value):
                self.count(builder, funcname, owner)

    def _block(self, builder: Builder, size: ir.Value) -> ir.Value:
        block = Builder.call_named(builder, intrinsics.ALLOCATE, POINTER, [size])
        block.callee.return_value.add_attribute("noalias")
        return block

    def allocate(self, builder: Builder, size: ir.Value, *_: Any) -> ir.Value:
        return self._block(builder, size)

    allocate_unchecked = meminfo_alloc = meminfo_alloc_unchecked = allocate
    meminfo_alloc_aligned = meminfo_alloc_aligned_unchecked = allocate

    def free(self, builder: Builder, ptr: ir.Value) -> None:
        Builder.call_named(builder, "free", VOID, [ptr])

    def meminfo_data(self, builder: Builder, meminfo: ir.Value) -> ir.Value:
        # Numba reads a list's items through this too, and only the caller's frame tells the two apart.
        return builder.load(self._cell(builder, meminfo)) if _is_called_for_container() else meminfo

    def _cell(self, builder: Builder, meminfo: ir.Value) -> ir.Value:
        return builder.bitcast(meminfo, POINTER.as_pointer())

    def meminfo_new_varsize_unchecked(self, builder: Builder, size: ir.Value, dtor: Any = None) -> ir.Value:
        cell = self._block(builder, I64(_POINTER_BYTES))
        self.meminfo_varsize_alloc_unchecked(builder, cell, size)
        return cell

    meminfo_new_varsize = meminfo_new_varsize_dtor = meminfo_new_varsize_unchecked
    meminfo_new_varsize_dtor_unchecked = meminfo_new_varsize_unchecked

    def meminfo_varsize_alloc_unchecked(self, builder: Builder, meminfo: ir.Value, size: ir.Value) -> ir.Value:
        items = self._block(builder, size)
        builder.store(items, self._cell(builder, meminfo))
        return items

    def meminfo_varsize_realloc_unchecked(self, builder: Builder, meminfo: ir.Value, size: ir.Value) -> ir.Value:
        cell = self._cell(builder, meminfo)
        items = Builder.call_named(builder, "realloc", POINTER, [builder.load(cell), size])
        builder.store(items, cell)
        return items

    def meminfo_varsize_free(self, builder: Builder, meminfo: ir.Value, ptr: ir.Value) -> None:
        self.free(builder, ptr)


def _is_called_for_container() -> bool:
    return sys._getframe(2).f_globals["__name__"] in ("numba.cpython.listobj", "numba.cpython.setobj")
