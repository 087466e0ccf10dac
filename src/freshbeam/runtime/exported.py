"""An exported model, behind the same `encode` and `head` as a trained one."""

import hashlib
import json
from pathlib import Path

import numpy as np

from freshbeam import privacy
from freshbeam.conventions import Array, FloatArray, PathLike
from freshbeam.errors import UserError, check_format
from freshbeam.sensing.spec import Spec

FORMAT = 1
# The file ends with a metadata entry that holds this mark and the SHA-256 of all before it.
SEAL = b"sha256:"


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


class Exported:
    """Holds no state of any user, so threads can share it."""

    def __init__(self, path: PathLike, threads: int = 1) -> None:
        if not Path(path).is_file():
            raise UserError(f"There is no file {path}. Give one that `freshbeam export` wrote.")
        if threads < 1:
            raise UserError(f"--threads is {threads}. Give 1 or more.")
        content = Path(path).read_bytes()
        body, _, seal = content.rpartition(SEAL)
        if hashlib.sha256(body).hexdigest().encode() != seal:
            raise UserError(
                f"{path} is damaged or edited, or is not a file from `freshbeam export`. "
                "Export the model, or copy the export again."
            )
        private = privacy.opt_out("onnxruntime")
        import onnxruntime

        if private:  # for Windows' own tracing, and a host that imported it first
            onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        try:
            # From bytes, so that the graph cannot point at other files.
            self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            header = json.loads(self.session.get_modelmeta().custom_metadata_map["freshbeam"])
        except Exception as error:
            raise UserError(f"ONNX Runtime cannot load {path} ({error}). Upgrade it.") from error
        check_format(path, header["format"], FORMAT)
        self.spec = Spec.restore(header["spec"])
        self.widths: list[int] = header["widths"]
        self.trained: dict = header["settings"]
        self._empty = empty_inputs(self.spec, self.widths)

    def encode(self, sensor: int, prepared: Array) -> Array:
        inputs = self._empty | {f"observation_{sensor}": prepared[None]}
        return self.session.run([f"encoded_{sensor}"], inputs)[0][0]

    def head(self, features: list[Array], ages: Array, elapsed: Array) -> FloatArray:
        inputs = self._empty | {f"features_{n}": each for n, each in enumerate(features)}
        return self.session.run(["probabilities"], inputs | {"ages": ages, "elapsed": elapsed})[0]
