"""Arrays and their description in one safetensors file, checked when it is read."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import __version__, files
from freshbeam.conventions import Array, PathLike
from freshbeam.errors import UserError, check_format

FORMAT = 2


def dumps(arrays: dict[str, Array], description: dict[str, Any]) -> bytes:
    from safetensors.numpy import save  # not needed to serve a network's export

    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, "version": __version__, "description": description}
    header["checksum"] = checksum(arrays, description)
    return save(arrays, {"freshbeam": json.dumps(header)})


def loads(content: bytes, path: PathLike) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and the description of what `dumps` made and `path` held."""
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        arrays = {name: array.copy() for name, array in load(content).items()}
        header = _header(content)
        check_format(path, header["format"], FORMAT)
        if header["checksum"] == checksum(arrays, header["description"]):
            return arrays, header["description"]
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        pass
    raise UserError(
        f"{path} is damaged, or is not a model, an export or a saved state of freshbeam. Copy it "
        "again or make it again."
    )


def _header(content: bytes) -> dict[str, Any]:
    """safetensors gives metadata only from a file: it is JSON, after its length."""
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(json.loads(content[8:end])["__metadata__"]["freshbeam"])


def write(path: PathLike, arrays: dict[str, Array], description: dict[str, Any]) -> None:
    files.write(path, dumps(arrays, description))


def read(path: PathLike) -> tuple[dict[str, Array], dict[str, Any]]:
    return loads(Path(path).read_bytes(), path)


def checksum(arrays: dict[str, Array], description: dict[str, Any]) -> str:
    names = sorted(arrays)
    return files.digest(description, names, *(arrays[name].tobytes() for name in names))
