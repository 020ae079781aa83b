"""Keeps in PyTorch the ops whose sharing of memory a script could notice.

Linnet runs an in-place op as a plain one, and each result that leaves a subgraph has memory of its own.
"""
from __future__ import annotations

import torch
from torch.fx import Node

from linnet.nodes import name_of, tensors_of
from linnet.rules import VIEWS


def passes_input_on(node: Node) -> bool:
    """A dropout that drops nothing returns its input itself, although its trace shows a copy."""
    if "dropout" not in name_of(node) or not node.op.startswith("call"):
        return False
    given = dict(zip(("input", "p", "training"), node.args, strict=False)) | node.kwargs
    # Only the alpha dropouts are off by default.
    drops = given.get("training", given.get("train", "alpha" not in name_of(node)))
    return not drops or given.get("p") == 0 or isinstance(given.get("p"), Node)


def storages_of(node: Node) -> set[int]:
    tensors = [tensor for tensor in tensors_of(node) if tensor.layout == torch.strided]
    return {without_transforms(tensor).untyped_storage()._cdata for tensor in tensors}


def without_transforms(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the tensor inside the wrappers of `torch.func`, which have no storage."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


class Aliases:
    """Its methods add to `reasons`, which says for each node that stays in PyTorch why it does."""

    def __init__(self, nodes: list[Node]) -> None:
        self.place = {node: i for i, node in enumerate(nodes)}
        self.memory: dict[Node, set[int]] = {}  # The storages of each node's results.
        self.holders: dict[int, list[Node]] = {}  # For each storage, the nodes whose results lie in it.
        stands_for: dict[int, set[int]] = {}
        for node in nodes:
            if passes_input_on(node):
                stands_for |= dict.fromkeys(storages_of(node), self.memory[node.all_input_nodes[0]])
            self.memory[node] = {real for traced in storages_of(node) for real in stands_for.get(traced, {traced})}
            for storage in self.memory[node]:
                self.holders.setdefault(storage, []).append(node)

    def keep_returned_views(self, reasons: dict[Node, str]) -> None:
        """The script may write to a result later, and has to see that in its views and in the inputs."""
        for holders in self.holders.values():
            seen = [each for each in holders if is_input(each) or any(user.op == "output" for user in each.users)]
            if len(seen) < 2:
                continue
            # A view that leads to nothing that is returned can stay in Linnet.
            needed = set(seen)
            for node in reversed(holders):
                if node in needed:
                    needed.update(node.all_input_nodes)
                    if node.op.startswith("call") and name_of(node) in VIEWS:
                        reasons.setdefault(node, "it returns a view of another result or of an input")

    def keep_writes_visible(self, reasons: dict[Node, str]) -> None:
        """A plain op can replace an in-place one if no older alias is read later.

        Any other stays in PyTorch, and so does whatever read that memory before it.
        """
        for node, place in self.place.items():
            older = [each for storage in self.written_by(node, reasons) for each in self.holders[storage]
                     if self.place[each] < place]
            readers = [user for each in older for user in each.users]
            if any(map(is_input, older)) or any(self.place[user] > place for user in readers):
                reasons.setdefault(node, "it writes in place to memory that is read again")
            if node in reasons:
                for user in readers:
                    if self.place[user] < place:
                        reasons.setdefault(user, f"{name_of(node)} may write to its input in PyTorch")

    def written_inputs(self) -> list[Node]:
        written = {storage for node in self.place if node.op != "output" for storage in self.written_by(node, {})}
        return [node for node in self.place if is_input(node) and self.memory[node] & written]

    def written_by(self, node: Node, reasons: dict[Node, str]) -> set[int]:
        """Returns the storages of the inputs that the node may write to. An unknown view counts, to be safe."""
        if name_of(node) == "setitem":
            return self.memory[node.all_input_nodes[0]]
        is_dropping = "dropout" in name_of(node) and node in reasons and not passes_input_on(node)
        if name_of(node) in VIEWS and not is_dropping:
            return set()
        return self.memory[node] & {storage for each in node.all_input_nodes for storage in self.memory[each]}


def is_input(node: Node) -> bool:
    return node.op in ("placeholder", "get_attr")
