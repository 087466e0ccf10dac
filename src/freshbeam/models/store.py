"""Tensors and their description in one safetensors file, checked when it is read."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from freshbeam import __version__, files
from freshbeam.conventions import PathLike
from freshbeam.errors import UserError, check_format

FORMAT = 1


def write(path: PathLike, tensors: dict[str, Tensor], description: dict[str, Any]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {"format": FORMAT, "version": __version__, "description": description}
    header["checksum"] = checksum(tensors, description)
    files.write(path, save(tensors, {"freshbeam": json.dumps(header)}))


def read(path: PathLike) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not Path(path).is_file():
        raise UserError(f"There is no model at {path}. Give a file that `freshbeam train` wrote.")
    damaged = UserError(
        f"{path} is damaged, or is not a model from `freshbeam train`. Copy it again or train "
        "it again. (An ONNX export is for `freshbeam predict`.)"
    )
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["freshbeam"])
            check_format(path, header["format"], FORMAT)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["checksum"] != checksum(tensors, header["description"]):
            raise damaged
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        raise damaged from None
    return tensors, header["description"]


def checksum(tensors: dict[str, Tensor], description: dict[str, Any]) -> str:
    names = sorted(tensors)
    content = (tensors[name].cpu().reshape(-1).view(torch.uint8).numpy().data for name in names)
    return files.digest(description, names, *content)
