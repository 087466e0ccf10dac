"""Reading an export, and running a network or a detector in ONNX Runtime."""

import hashlib
import json
from typing import Any

import numpy as np

from freshbeam import privacy
from freshbeam.conventions import Array, FloatArray, IntArray, PathLike
from freshbeam.core.estimator import Estimator
from freshbeam.core.store import FORMAT
from freshbeam.errors import UserError, check_format
from freshbeam.models.windowed import Windowed
from freshbeam.sensing.spec import Spec

# The file ends with a metadata entry that holds this mark and the SHA-256 of all before it.
SEAL = b"sha256:"


def open_session(graph: bytes, threads: int = 1) -> Any:
    """From bytes, so that the graph cannot point at other files."""
    if threads < 1:
        raise UserError(f"threads (--threads) is {threads}. Give 1 or more.")
    private = privacy.opt_out("onnxruntime")
    import onnxruntime

    if private:  # for Windows' own tracing, and a host that imported it first
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise UserError(f"ONNX Runtime cannot load the model ({error}). Upgrade it.") from error


def is_sealed(content: bytes) -> bool:
    body, _, seal = content.rpartition(SEAL)
    return hashlib.sha256(body).hexdigest().encode() == seal


def read_header(content: bytes, path: PathLike) -> dict[str, Any]:
    header = json.loads(open_session(content).get_modelmeta().custom_metadata_map["freshbeam"])
    check_format(path, header["format"], FORMAT)
    return header


def empty_inputs(spec: Spec, widths: list[int]) -> dict[str, Array]:
    """Every input of the graph, with no rows. A part of the graph runs only if it is given some."""
    inputs = {
        "ages": np.zeros((0, len(widths), spec.window), np.float32),
        "elapsed": np.zeros(0, np.float32),
    }
    for number, (sensor, width) in enumerate(zip(spec.sensors.values(), widths, strict=True)):
        inputs[f"observation_{number}"] = np.zeros((0, *sensor.shape), sensor.dtype)
        inputs[f"features_{number}"] = np.zeros((0, spec.window, width), np.float32)
    return inputs


class Graph:
    """An exported network. It holds no state of any user, so threads can share it."""

    def __init__(self, content: bytes, spec: Spec, widths: list[int], threads: int = 1) -> None:
        self.session, self.widths = open_session(content, threads), widths
        self.empty = empty_inputs(spec, widths)

    def encode(self, sensor: int, prepared: Array, rows: IntArray) -> list[Array]:
        each = (self.empty | {f"observation_{sensor}": prepared[row]} for row in rows[:, None])
        return [self.session.run([f"encoded_{sensor}"], inputs)[0][0] for inputs in each]

    def head(self, features: list[Array], ages: Array, elapsed: Array) -> FloatArray:
        inputs = self.empty | {f"features_{n}": each for n, each in enumerate(features)}
        return self.session.run(["probabilities"], inputs | {"ages": ages, "elapsed": elapsed})[0]


class Exported:
    """The body of a model that was read from a network's export."""

    kind = "export"

    def __init__(self, content: bytes, widths: list[int], power_map: Any) -> None:
        self.content, self.widths, self.power_map = content, widths, power_map
        self.parameters: dict[str, int] = {}

    def estimator(self, spec: Spec, learn: bool, device: str | None, threads: int) -> Estimator:
        return Windowed(Graph(self.content, spec, self.widths, threads), spec, self.power_map)

    def pack(self) -> tuple[dict[str, Array], dict[str, Any]]:
        details = {"widths": self.widths, "power_map": self.power_map}
        return {"onnx": np.frombuffer(self.content, np.uint8)}, details
