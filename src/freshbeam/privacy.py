"""Keeping the libraries that freshbeam uses from reporting to their makers."""

import os

# Each library reads its switch once, when it starts, and offers no argument in its place.
SWITCHES = {
    "onnxruntime": ("ORT_DISABLE_TELEMETRY", "1"),
    "huggingface_hub": ("HF_HUB_DISABLE_TELEMETRY", "1"),
    "ray": ("RAY_USAGE_STATS_ENABLED", "0"),
}


def opt_out(library: str) -> bool:
    """Call before importing the library. False if the user has chosen to let it report."""
    variable, off = SWITCHES[library]
    return os.environ.setdefault(variable, off) == off
