"""The diagnostic codes. A released code is never renamed or removed."""

TITLES: dict[str, str] = {
    "unsupported": "This code cannot be compiled",
    "bad-call": "The request is wrong",
    "no-derivative": "A call has no derivative",
    "float-bit-ops": "Integer arithmetic on a float's bits",
    "type-conflict": "One value has two types",
    "unknown-type": "Bytes of unknown type carry a derivative",
    "mixed-activity": "Active data goes through constant memory",
    "no-shadow": "Memory has nowhere to keep its derivative",
    "rule-mismatch": "A custom rule does not fit its function",
    "nonfinite-value": "The result is NaN or infinite",
    "nonfinite-gradient": "The gradient is NaN or infinite",
    "zero-gradient": "The gradient is cut off",
    "wrong-gradient": "The gradient is wrong",
    "kink": "The point lies on a corner",
    "aliased-arguments": "Arguments overlap in memory",
    "tape-limit": "The reverse pass needs too much memory",
    "exception": "The code raised an exception",
    "crash": "The code crashed",
    "internal-error": "A fault in the tool, not in your code",
    # Only logs have these.
    "enzyme-setup": "Enzyme is not set up for this build",
    "enzyme-warning": "Enzyme went on, with a caveat",
    "enzyme-failed": "Enzyme failed, for a reason that this log does not settle",
    "no-known-error": "No known Enzyme error in this text",
    "log-shortened": "Part of the log is not shown",
}
