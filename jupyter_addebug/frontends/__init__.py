"""Source code to LLVM IR."""
