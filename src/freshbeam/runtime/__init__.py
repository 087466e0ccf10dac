"""Serving an exported model. Needs NumPy, Pillow and ONNX Runtime, and never imports torch."""

from freshbeam.runtime.predictor import Predictor
from freshbeam.sensing.loop import Choice

__all__ = ["Choice", "Predictor"]
