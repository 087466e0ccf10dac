"""An ONNX graph as a file's bytes, with a header and a seal."""

import hashlib
import json
from typing import Any

import onnx
from onnx import helper

from freshbeam.models.exported import SEAL

OPSET = 18


def serialise(graph: onnx.GraphProto, header: dict[str, Any] | None = None) -> bytes:
    opsets = [helper.make_opsetid("", OPSET)]
    whole = helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="freshbeam")
    blank = "0" * 64
    helper.set_model_props(whole, {"freshbeam": json.dumps(header), "seal": SEAL.decode() + blank})
    body = whole.SerializeToString().removesuffix(SEAL + blank.encode())
    return body + SEAL + hashlib.sha256(body).hexdigest().encode()


def empty_graph() -> onnx.GraphProto:
    """One that hands its input on, for a file whose header is all that counts."""
    given, taken = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in ("in", "out")
    )
    return helper.make_graph(
        [helper.make_node("Identity", ["in"], ["out"])], "none", [given], [taken]
    )
