"""Networks as ONNX graphs."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import onnx
import torch
from onnx import compose, helper
from torch import Tensor, nn

from freshbeam.conventions import NONE, Array
from freshbeam.errors import UserError
from freshbeam.models.devices import exportable
from freshbeam.models.envelope import OPSET
from freshbeam.models.exported import Graph, empty_inputs
from freshbeam.models.network import Network
from freshbeam.models.weights import Running
from freshbeam.sensing.spec import Spec

TOLERANCE = 1e-3


class _Head(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, ages: Tensor, elapsed: Tensor, features: list[Tensor]) -> Tensor:
        return self.network.head(features, ages, elapsed).softmax(-1)


def _examples(
    network: Network, spec: Spec, rng: np.random.Generator, rows: int
) -> dict[str, Array]:
    """Random values for every input, with empty places and long outages among the ages."""
    inputs = {}
    for name, empty in empty_inputs(spec, [e.width for e in network.encoders]).items():
        shape = (rows, *empty.shape[1:])
        pixels = empty.dtype == np.uint8
        values = rng.integers(256, size=shape) if pixels else rng.normal(size=shape)
        inputs[name] = values.astype(empty.dtype)
    ages = (inputs["ages"] ** 4).cumsum(-1) * 3
    inputs["ages"] = np.where((rng.random(ages.shape) < 0.2).cumsum(-1), np.float32(NONE), ages)
    inputs["elapsed"] = inputs["elapsed"] ** 2 * 30
    return inputs


def network_graph(network: Network, spec: Spec) -> onnx.GraphProto:
    """The encoders and the head side by side, each under an If on whether it was given rows."""
    example = _examples(network, spec, np.random.default_rng(0), 3)
    tensors = {name: torch.from_numpy(array) for name, array in example.items()}
    features = [name for name in tensors if name.startswith("features_")]
    rows = {0: torch.export.Dim("rows")}
    arguments = (tensors["ages"], tensors["elapsed"], [tensors[name] for name in features])
    shapes = (rows, rows, [rows] * len(features))
    head = _convert(_Head(network), arguments, ["ages", "elapsed", *features], shapes)
    nodes = _when_given(head, "probabilities")
    for number, encoder in enumerate(network.encoders):
        name = f"observation_{number}"
        nodes += _when_given(_convert(encoder, (tensors[name][:1],), [name]), f"encoded_{number}")
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), [None, *array.shape[1:]]
        )
        for name, array in example.items()
    ]
    outputs = [_matrix(node.output[0]) for node in nodes if node.op_type == "If"]
    return helper.make_graph(nodes, "freshbeam", inputs, outputs)


def detector_graph(detector: nn.Module, shape: tuple[int, ...]) -> onnx.GraphProto:
    """From one picture of this shape to its candidates."""
    return _convert(detector, (torch.zeros(1, *shape, dtype=torch.uint8),), ["frames"])


def _matrix(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, None])


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's notes are about its own workings."""
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.simplefilter("ignore")
        for logger in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


def _convert(
    module: nn.Module, arguments: tuple, names: list[str], shapes: tuple | None = None
) -> onnx.GraphProto:
    try:
        with _quiet(), exportable(), torch.no_grad():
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


def check_graph(network: Network, spec: Spec, content: bytes) -> None:
    running = Running(network, torch.device("cpu"))
    both = running, Graph(content, spec, running.widths)
    inputs = _examples(network, spec, np.random.default_rng(1), 32)
    features = [inputs[f"features_{number}"] for number in range(len(running.widths))]
    pairs = [[each.head(features, inputs["ages"], inputs["elapsed"]) for each in both]]
    for number in range(len(running.widths)):
        observations = (number, inputs[f"observation_{number}"], np.arange(3))
        pairs.append([np.array(each.encode(*observations)) for each in both])
    for trained, served in pairs:
        if not np.allclose(served, trained, 0, TOLERANCE * max(np.abs(trained).max(), 1)):
            raise UserError(
                "The export does not give the trained model's answers, so it was not written. "
                "A part of your own may use random numbers or Python state when it predicts."
            )
