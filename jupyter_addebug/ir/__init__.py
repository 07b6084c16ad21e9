"""The LLVM IR model, its parser and printer, control flow and passes."""
