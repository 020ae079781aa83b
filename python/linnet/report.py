"""`linnet.explain`, and the report that it returns."""
from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch.fx import GraphModule, Node

from linnet.nodes import name_of, tensors_of
from linnet.plan import checkpointed_graph, plan_graph


@dataclass
class Report:
    graphs: int = 0
    subgraphs: int = 0
    in_linnet: Counter[str] = field(default_factory=Counter)
    in_pytorch: Counter[tuple[str, str]] = field(default_factory=Counter)  # By op and reason.

    def __str__(self) -> str:
        return "\n".join([
            f"Graphs from torch.compile: {self.graphs}. Subgraphs of Linnet's ops in them: {self.subgraphs}.",
            f"In Linnet, {self.in_linnet.total()} ops:",
            *(f"  {count:4} {op}" for op, count in self.in_linnet.most_common()),
            f"In PyTorch, {self.in_pytorch.total()} ops:",
            *(f"  {count:4} {op}: {reason}" for (op, reason), count in self.in_pytorch.most_common())])


def explain(model: Callable[..., object], *args: object, **kwargs: object) -> Report:
    """Says what the back end would run in Linnet, what in PyTorch, and why.

    It calls the model once, and restores its buffers and PyTorch's random state.
    """
    report = Report()

    def count(module: GraphModule) -> None:
        plan = plan_graph(module.graph)
        subgraphs = [step for step in plan.steps if not isinstance(step, Node)]
        report.subgraphs += len(subgraphs)
        report.in_linnet.update(name_of(node) for subgraph in subgraphs for node in subgraph if tensors_of(node))
        for node, reason in plan.reasons.items():
            if body := checkpointed_graph(node):
                count(body)
            else:
                report.in_pytorch[name_of(node), reason] += 1

    def note(module: GraphModule, example_inputs: Sequence[object]) -> Callable[..., object]:
        report.graphs += 1
        count(module)
        return module.forward

    model = getattr(model, "_orig_mod", model)
    buffers = [(each, each.clone()) for each in (model.buffers() if isinstance(model, torch.nn.Module) else [])]
    try:
        with torch.random.fork_rng(devices=[]):
            torch.compile(model, backend=note)(*args, **kwargs)
    finally:
        for buffer, before in buffers:
            buffer.data.copy_(before)
    return report
