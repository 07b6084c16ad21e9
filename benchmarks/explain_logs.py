"""Times `explain` on constructed logs of several shapes and sizes."""

import time
from collections.abc import Callable

from jupyter_addebug import explain

MESSAGE = "No reverse pass found for g\n at context:   call void @g(double %0)\nStacktrace:\n [1] f\n   @ ./REPL[1]:2\n"
SHAPES: dict[str, tuple[str, Callable[[int], str]]] = {
    "one IR dump": (
        "ERROR: Enzyme execution failed.\ndefine void @preprocess_julia_f_1(double %0) {\n  call void @g(double %0)\n",
        lambda n: f"  %v{n} = load double, double addrspace(13)* %p{n}, align 8, !dbg !{n}, !tbaa !9, !noalias !12\n",
    ),
    "CI output": ("", lambda n: f"2026-01-05T10:11:12.1234567Z \x1b[32mTest Passed\x1b[0m step {n} of the suite\n"),
    "stack frames": ("", lambda n: f" [{n % 90 + 1}] f{n}(x::Vector{{Float64}})\n   @ Main ~/project/model.jl:{n}\n"),
    "different errors": ("", lambda n: f"a.cpp:{n}:1: error: Enzyme: No augmented forward pass found for f{n}\n"),
}


def main() -> None:
    explain(MESSAGE)
    for name, (head, line) in SHAPES.items():
        seconds = []
        for size in (10**4, 10**6, 10**7):
            log = head + "".join(map(line, range(size // len(line(size // 100))))) + MESSAGE
            start = time.process_time()
            explain(log)
            seconds.append(f"{len(log) / 1e6:6.2f} MB {time.process_time() - start:6.2f} s")
        print(f"{name:18}", *seconds, sep="   ")


if __name__ == "__main__":
    main()
