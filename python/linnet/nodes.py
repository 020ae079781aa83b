"""What `torch.compile` records about the nodes of its graph."""
from __future__ import annotations

import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves


def name_of(node: Node) -> str:
    return getattr(node.target, "__name__", str(node.target))


def example(node: Node) -> object:
    """What the node gave while it was traced: tensors without values, or sizes."""
    return node.meta.get("example_value")


def tensors_of(*nodes: Node) -> list[torch.Tensor]:
    return [leaf for node in nodes for leaf in tree_leaves(example(node)) if isinstance(leaf, torch.Tensor)]
