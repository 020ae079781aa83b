"""Linnet from Python: training and prediction without PyTorch, and a back end for `torch.compile`.

    result = linnet.train("photos", out="run")
    linnet.load("run").predict("new.jpg")

PyTorch finds `backend="linnet"` through the package's entry point.
"""
from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linnet.commands import check, embed, evaluate, export, quantize, train
    from linnet.model import Model, load
    from linnet.prediction import Prediction
    from linnet.report import explain

__all__ = ["Model", "Prediction", "check", "embed", "evaluate", "explain", "export", "load", "quantize", "train"]

_MODULES = {"Model": "model", "load": "model", "Prediction": "prediction", "explain": "report"}


def __getattr__(name: str) -> object:
    """Imports a name's module at its first use, so that PyTorch loads its OpenMP library before Linnet loads any."""
    if name not in __all__:
        raise AttributeError(f"module 'linnet' has no attribute {name!r}")
    return getattr(import_module(f"linnet.{_MODULES.get(name, 'commands')}"), name)


def __dir__() -> list[str]:
    return __all__
