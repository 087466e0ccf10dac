"""A trained model as one ONNX file that carries all that serving needs."""

import base64
from pathlib import Path
from typing import Any

from freshbeam import __version__, files
from freshbeam.conventions import PathLike
from freshbeam.core import store
from freshbeam.errors import naming_missing_library
from freshbeam.models.envelope import empty_graph, serialise
from freshbeam.models.exported import Exported
from freshbeam.models.learnt import Learnt
from freshbeam.models.model import Model


@naming_missing_library()
def export(model: PathLike | Model, out: PathLike, overwrite: bool = False) -> Path:
    """Write the model so that it is served without PyTorch.

    A network is written only once the file has given its own answers. A default model needs no
    PyTorch as it is, so its file is the model itself in ONNX's metadata.
    """
    model = Model.load(model)
    files.check_output(out, overwrite, [model])
    header: dict[str, Any] = {"format": store.FORMAT, "version": __version__}
    if isinstance(model.body, Learnt):
        packed = base64.b64encode(store.dumps(*model.pack())).decode()
        content = serialise(empty_graph(), header | {"model": packed})
    elif isinstance(model.body, Exported):
        content = model.body.content
    else:
        from freshbeam.models.graphs import check_graph, network_graph

        header |= {"spec": model.spec.describe(), "settings": model.settings.given()}
        header["widths"] = [encoder.width for encoder in model.network.encoders]
        header["power_map"] = model.body.pack()[1].get("power_map")
        content = serialise(network_graph(model.network, model.spec), header)
        check_graph(model.network, model.spec, content)
    files.write(out, content)
    return Path(out)
