"""What `linnet.explain` returns."""
from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch.fx import GraphModule, Node

from linnet.nodes import name_of, tensors_of
from linnet.plan import plan_graph


@dataclass
class Report:
    graphs: int = 0
    stretches: int = 0
    in_linnet: Counter[str] = field(default_factory=Counter)
    in_pytorch: Counter[tuple[str, str]] = field(default_factory=Counter)  # By op and reason.

    def __str__(self) -> str:
        return "\n".join([
            f"Graphs from torch.compile: {self.graphs}. Stretches of Linnet's ops in them: {self.stretches}.",
            f"In Linnet, {self.in_linnet.total()} ops:",
            *(f"  {count:4} {op}" for op, count in self.in_linnet.most_common()),
            f"In PyTorch, {self.in_pytorch.total()} ops:",
            *(f"  {count:4} {op}: {reason}" for (op, reason), count in self.in_pytorch.most_common())])


def trace(model: Callable[..., object], args: Sequence[object], kwargs: dict[str, object]) -> Report:
    report = Report()

    def note(module: GraphModule, example_inputs: Sequence[object]) -> Callable[..., object]:
        plan = plan_graph(module.graph)
        stretches = [step for step in plan.steps if not isinstance(step, Node)]
        report.graphs += 1
        report.stretches += len(stretches)
        report.in_linnet.update(name_of(node) for stretch in stretches for node in stretch if tensors_of(node))
        report.in_pytorch.update((name_of(node), reason) for node, reason in plan.reasons.items())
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
