"""A trained model as one ONNX file that carries all that serving needs."""

import hashlib
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import compose, helper
from torch import Tensor, nn

from freshbeam import __version__, files
from freshbeam.conventions import NONE, Array, PathLike
from freshbeam.errors import UserError
from freshbeam.models.model import Model
from freshbeam.models.network import Network
from freshbeam.runtime.exported import FORMAT, SEAL, Exported, empty_inputs

OPSET = 18
TOLERANCE = 1e-3


class _Head(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, ages: Tensor, elapsed: Tensor, features: list[Tensor]) -> Tensor:
        return self.network.head(features, ages, elapsed).softmax(-1)


def export(model: PathLike | Model, out: PathLike, overwrite: bool = False) -> Path:
    """Write the model for `Predictor`, once the file has given the model's own answers."""
    model = Model.load(model)
    files.check_output(out, overwrite, [model])
    whole = _graph(model)
    header = {"format": FORMAT, "version": __version__, "spec": model.spec.describe()}
    header |= {"widths": model.widths, "settings": model.settings.given()}
    blank = "0" * 64
    helper.set_model_props(whole, {"freshbeam": json.dumps(header), "seal": SEAL.decode() + blank})
    body = whole.SerializeToString().removesuffix(SEAL + blank.encode())
    with files.atomic(out) as temporary:
        temporary.write_bytes(body + SEAL + hashlib.sha256(body).hexdigest().encode())
        _check(model, Exported(temporary))
    return Path(out)


def _examples(model: Model, rng: np.random.Generator, rows: int) -> dict[str, Array]:
    """Random values for every input, with empty places and long outages among the ages."""
    inputs = {}
    for name, empty in empty_inputs(model.spec, model.widths).items():
        shape = (rows, *empty.shape[1:])
        pixels = empty.dtype == np.uint8
        values = rng.integers(256, size=shape) if pixels else rng.normal(size=shape)
        inputs[name] = values.astype(empty.dtype)
    ages = (inputs["ages"] ** 4).cumsum(-1) * 3
    inputs["ages"] = np.where((rng.random(ages.shape) < 0.2).cumsum(-1), np.float32(NONE), ages)
    inputs["elapsed"] = inputs["elapsed"] ** 2 * 30
    return inputs


def _graph(model: Model) -> onnx.ModelProto:
    """The encoders and the head side by side, each under an If on whether it was given rows."""
    example = _examples(model, np.random.default_rng(0), 3)
    tensors = {name: torch.from_numpy(array) for name, array in example.items()}
    features = [name for name in tensors if name.startswith("features_")]
    rows = {0: torch.export.Dim("rows")}
    arguments = (tensors["ages"], tensors["elapsed"], [tensors[name] for name in features])
    shapes = (rows, rows, [rows] * len(features))
    head = _convert(_Head(model.network), arguments, ["ages", "elapsed", *features], shapes)
    nodes = _when_given(head, "probabilities")
    for number, encoder in enumerate(model.network.encoders):
        name = f"observation_{number}"
        nodes += _when_given(_convert(encoder, (tensors[name][:1],), [name]), f"encoded_{number}")
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), [None, *array.shape[1:]]
        )
        for name, array in example.items()
    ]
    outputs = [_matrix(node.output[0]) for node in nodes if node.op_type == "If"]
    graph = helper.make_graph(nodes, "freshbeam", inputs, outputs)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="freshbeam")


def _matrix(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, None])


def _convert(
    module: nn.Module, arguments: tuple, names: list[str], shapes: tuple | None = None
) -> onnx.GraphProto:
    for noisy in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                module.eval(),
                arguments,
                input_names=names,
                dynamic_shapes=shapes,
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(
            f"A part of the model has no ONNX form ({cause}). Write it with tensor operations, "
            "and without branches on their values."
        ) from error
    assert program is not None
    graph = program.model_proto.graph
    # The exporter notes the paths of source files, which are nobody else's business.
    for item in (graph, *graph.node, *graph.value_info, *graph.initializer):
        del item.metadata_props[:]
    return graph


def _when_given(graph: onnx.GraphProto, output: str) -> list[onnx.NodeProto]:
    given = graph.input[0].name
    part = compose.add_prefix_graph(graph, f"{output}/", rename_inputs=False)
    nodes = [*part.node, helper.make_node("Identity", [part.output[0].name], [f"{output}/then"])]
    then = helper.make_graph(nodes, output, [], [_matrix(f"{output}/then")], part.initializer)
    nothing = onnx.numpy_helper.from_array(np.zeros((0, 0), np.float32))
    constant = helper.make_node("Constant", [], [f"{output}/else"], value=nothing)
    otherwise = helper.make_graph([constant], f"no {output}", [], [_matrix(f"{output}/else")])
    return [
        helper.make_node("Size", [given], [f"{output}/size"]),
        helper.make_node("Cast", [f"{output}/size"], [f"{output}/given"], to=onnx.TensorProto.BOOL),
        helper.make_node(
            "If", [f"{output}/given"], [output], then_branch=then, else_branch=otherwise
        ),
    ]


@torch.no_grad()
def _check(model: Model, exported: Exported) -> None:
    inputs = _examples(model, np.random.default_rng(1), 32)
    features = [inputs[f"features_{number}"] for number in range(len(model.widths))]
    arguments = (features, inputs["ages"], inputs["elapsed"])
    pairs = [(model.head(*arguments), exported.head(*arguments))]
    for number, encoder in enumerate(model.network.encoders):
        for observation in inputs[f"observation_{number}"][:3]:
            trained = encoder(torch.from_numpy(observation[None]))[0].numpy()
            pairs.append((trained, exported.encode(number, observation)))
    for trained, served in pairs:
        if not np.allclose(served, trained, 0, TOLERANCE * max(np.abs(trained).max(), 1)):
            raise UserError(
                "The export does not give the trained model's answers, so it was not written. "
                "A part of your own may use random numbers or Python state when it predicts."
            )
