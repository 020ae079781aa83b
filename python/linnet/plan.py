"""Decides which nodes of a graph from `torch.compile` run in Linnet, and groups them in stretches."""
from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Graph, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves, tree_map

from linnet import _native
from linnet.aliases import Aliases
from linnet.nodes import example, name_of, tensors_of
from linnet.rules import LAYERS, RULES

FLOATS = {torch.float32, torch.float64, torch.bfloat16}
NAMESPACES = {"torch", "torch.functional", "torch.nn.functional", "torch._C._nn", "torch._C",
              "torch._VariableFunctionsClass", "_operator"}


@dataclass
class Plan:
    steps: list[Node | list[Node]]  # PyTorch's nodes and Linnet's stretches, in the order to run.
    reasons: dict[Node, str]  # For each op that stays in PyTorch.


def concrete(size: int | torch.SymInt) -> int:
    """As it was traced. `int` would tie the graph to that size."""
    return size if isinstance(size, int) else size.node.hint


def is_arithmetic_on_sizes(node: Node) -> bool:
    return (node.op == "call_function" and getattr(node.target, "__module__", "") in ("_operator", "math")
            and example(node) is not None and not tensors_of(node, *node.all_input_nodes))


def function_of(node: Node) -> Callable[..., object]:
    return node.target if is_arithmetic_on_sizes(node) else RULES[name_of(node)]


def try_on_zeros(node: Node) -> None:
    def stand_in(value: object) -> object:
        if isinstance(value, torch.Tensor):
            return _native.zeros([concrete(size) for size in value.shape], value.dtype == torch.float64)
        return value.node.hint if isinstance(value, torch.SymInt) else value

    args, kwargs = map_arg((node.args, node.kwargs), lambda each: tree_map(stand_in, example(each)))
    results = [leaf for leaf in tree_leaves(function_of(node)(*args, **kwargs)) if isinstance(leaf, _native.Tensor)]
    if [each.shape for each in results] != [[concrete(size) for size in each.shape] for each in tensors_of(node)]:
        raise NotImplementedError("Linnet's result has another shape")


def refusal(node: Node) -> str | None:
    """Why Linnet cannot run this node, whatever surrounds it."""
    is_torch = node.op == "call_method" or getattr(node.target, "__module__", None) in NAMESPACES
    if not is_torch or name_of(node) not in RULES or example(node) is None:
        return "Linnet lacks this op"
    tensors = tensors_of(node, *node.all_input_nodes)
    for tensor in tensors:
        if tensor.dtype not in FLOATS or tensor.device.type != "cpu" or tensor.layout != torch.strided:
            return f"it has a tensor of {tensor.dtype} on {tensor.device}"
        if type(tensor) is not FakeTensor:
            return f"it has a {type(tensor).__name__}"
    if len({tensor.dtype == torch.float64 for tensor in tensors}) > 1:
        return "it mixes float64 with other types"
    if name_of(node) == "batch_norm" and any(
            tensor.dtype == torch.bfloat16 for tensor in tensors_of(*node.all_input_nodes[1:])):
        return "its statistics are in bfloat16"
    try:
        try_on_zeros(node)
    except TypeError:
        return "Linnet lacks these arguments"
    except (RuntimeError, ValueError) as error:
        return str(error)
    return None


def is_watched(node: Node) -> bool:
    """Whether the script can get at this result's gradient, which PyTorch must then see on its way."""
    return any(user.op == "output" or name_of(user) in ("register_hook", "retain_grad") for user in node.users) and any(
        tensor.requires_grad for tensor in tensors_of(node))


def plan_graph(graph: Graph) -> Plan:
    nodes = list(graph.nodes)
    calls = [node for node in nodes if node.op.startswith("call") and not is_arithmetic_on_sizes(node)]
    reasons = {node: reason for node in calls if (reason := refusal(node))}
    aliases = Aliases(nodes)
    aliases.keep_returned_views(reasons)
    aliases.keep_writes_visible(reasons)

    steps: list[Node | list[Node]] = []
    stretch: dict[Node, None] = {}

    def end_stretch() -> None:
        if any(name_of(each) in LAYERS for each in stretch):
            steps.append(list(stretch))
        else:
            steps.extend(stretch)
            reasons.update({each: "no layer of Linnet's is next to it" for each in stretch if tensors_of(each)})
        stretch.clear()

    for node in nodes:
        if node.op.startswith("call") and node not in reasons:
            if any(each in stretch and is_watched(each) for each in node.all_input_nodes):
                end_stretch()
            stretch[node] = None
            continue
        # Inputs and batch norm's counters can go first, and leave the stretch whole.
        touched = tensors_of(node, *node.all_input_nodes)
        is_counter = touched and not any(tensor.is_floating_point() for tensor in touched)
        if node.op == "output" or (node.op.startswith("call") and not (
                is_counter and stretch.keys().isdisjoint(node.all_input_nodes))):
            end_stretch()
        steps.append(node)
    return Plan(steps, reasons)
