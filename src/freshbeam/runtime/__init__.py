"""Serving a model. Only a network that was not exported needs torch."""

from freshbeam.runtime.choice import Choice
from freshbeam.runtime.predictor import Predictor
from freshbeam.runtime.station import Station

__all__ = ["Choice", "Predictor", "Station"]
