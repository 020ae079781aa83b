"""Decides which nodes of a graph from `torch.compile` run in Linnet, and groups them in subgraphs."""
from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch._higher_order_ops.wrap
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Graph, GraphModule, Node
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
    steps: list[Node | list[Node]]  # PyTorch's nodes and Linnet's subgraphs, in the order to run.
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
    def placeholder(value: object) -> object:
        if isinstance(value, torch.Tensor):
            return _native.zeros([concrete(size) for size in value.shape], value.dtype == torch.float64)
        return value.node.hint if isinstance(value, torch.SymInt) else value

    args, kwargs = map_arg((node.args, node.kwargs), lambda each: tree_map(placeholder, example(each)))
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


def reads_setting(node: Node) -> bool:
    """With `dynamic=True`, a layer's floats, such as batch norm's eps, come as tensors that `item` reads."""
    return node.op == "call_method" and node.target == "item" and node.all_input_nodes[0].op == "placeholder" and all(
        tensor.ndim == 0 for tensor in tensors_of(*node.all_input_nodes))


def is_counter(value: object) -> bool:
    """Whether this is a single integer in a tensor, such as batch norm's count of batches."""
    return isinstance(value, torch.Tensor) and value.ndim == 0 and not value.is_floating_point()


def checkpointed_graph(node: Node) -> GraphModule | None:
    """Returns the traced function of a `checkpoint` call, unless the call has to stay in PyTorch.

    It stays if a `context_fn` has to see PyTorch's own ops, or if the function writes to an argument.
    """
    if node.target is not torch.ops.higher_order.tag_activation_checkpoint:
        return None
    body = node.graph.owning_module.get_submodule(node.all_input_nodes[0].target)
    writes = any(not is_counter(tensor) for tensor in tensors_of(*Aliases(list(body.graph.nodes)).written_inputs()))
    return None if writes or "_checkpoint_context_fn" in body.meta else body


def plan_graph(graph: Graph) -> Plan:
    nodes = list(graph.nodes)
    calls = [node for node in nodes if node.op.startswith("call") and not is_arithmetic_on_sizes(node)]
    reasons = {node: reason for node in calls if (reason := refusal(node))}
    aliases = Aliases(nodes)
    aliases.keep_returned_views(reasons)
    aliases.keep_writes_visible(reasons)

    steps: list[Node | list[Node]] = []
    subgraph: dict[Node, None] = {}

    def end_subgraph() -> None:
        if any(name_of(each) in LAYERS for each in subgraph):
            steps.append(list(subgraph))
        else:
            steps.extend(subgraph)
            reasons.update({each: "no layer of Linnet's is next to it" for each in subgraph if tensors_of(each)})
        subgraph.clear()

    for node in nodes:
        if node.op.startswith("call") and node not in reasons:
            if any(each in subgraph and is_watched(each) for each in node.all_input_nodes):
                end_subgraph()
            subgraph[node] = None
            continue
        # Inputs, settings and batch norm's counters can go first, and leave the subgraph whole.
        touched = tensors_of(node, *node.all_input_nodes)
        has_no_floats = touched and not any(tensor.is_floating_point() for tensor in touched)
        if node.op == "output" or (node.op.startswith("call") and not reads_setting(node) and not (
                has_no_floats and subgraph.keys().isdisjoint(node.all_input_nodes))):
            end_subgraph()
        steps.append(node)
    return Plan(steps, reasons)
