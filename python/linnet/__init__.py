"""Linnet from Python: a back end for `torch.compile`, and prediction without PyTorch.

PyTorch finds `backend="linnet"` through the package's entry point. Each function imports what it
needs, so that PyTorch loads its own OpenMP library before Linnet loads any.
"""
from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import os
    from collections.abc import Callable

    from linnet.model import Model
    from linnet.report import Report

__all__ = ["explain", "load"]


def load(path: str | os.PathLike[str]) -> Model:
    """Opens any file that `linnet predict --weights` takes."""
    from linnet.model import Model

    return Model(path)


def explain(model: Callable[..., object], *args: object, **kwargs: object) -> Report:
    """Says what the back end would run in Linnet, what in PyTorch, and why.

    It calls the model once, and restores its buffers and PyTorch's random state.
    """
    from linnet.report import trace

    return trace(model, args, kwargs)
