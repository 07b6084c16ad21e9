"""Typed Numba IR to LLVM IR, and the operations that are lowered differently from stock Numba."""
