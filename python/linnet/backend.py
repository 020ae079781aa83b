"""The back end of `torch.compile`. Each stretch of Linnet's ops is one node of PyTorch's autograd."""
from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_flatten, tree_unflatten
from torch.utils.dlpack import from_dlpack, to_dlpack

from linnet import _native
from linnet.nodes import tensors_of
from linnet.plan import concrete, function_of, plan_graph

SHARES_THREADS = _native.share_threads_with(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so")


def borrow(tensor: torch.Tensor, requires_grad: bool = False) -> _native.Tensor:
    tensor = tensor.detach()
    return _native.borrow(to_dlpack(tensor.float() if tensor.dtype == torch.bfloat16 else tensor), requires_grad)


def axis_order(strides: Sequence[int]) -> list[int]:
    """From the innermost in memory to the outermost."""
    return sorted(range(len(strides)), key=lambda axis: (strides[axis] or float("inf"), -axis))


def hand_over(tensor: _native.Tensor, order: list[int], dtype: torch.dtype) -> torch.Tensor:
    shape = tensor.shape
    strides, step = [0] * len(shape), 1
    for axis in order:
        strides[axis] = step
        step *= max(shape[axis], 1)
    return from_dlpack(_native.hand_over(tensor, strides)).to(dtype)


class Stretch:
    """Runs some nodes in Linnet. Their results get the dtypes and layouts that PyTorch would give."""

    def __init__(self, nodes: list[Node]) -> None:
        own = set(nodes)
        self.inputs = list({each: None for node in nodes for each in node.all_input_nodes if each not in own})
        self.outputs = [node for node in nodes if not own.issuperset(node.users)]
        self.formats = [(axis_order([concrete(stride) for stride in tensor.stride()]), tensor.dtype)
                        for tensor in tensors_of(*self.outputs)]
        self.is_mixed = any(tensor.dtype == torch.bfloat16 for tensor in tensors_of(*nodes))
        self.program = self.program_of(nodes, in_linnet=True)
        self.eager = self.program_of(nodes, in_linnet=False)

    def program_of(self, nodes: list[Node], in_linnet: bool) -> Callable[..., list[object]]:
        graph = Graph()
        values = {node: graph.placeholder(node.name) for node in self.inputs}
        for node in nodes:
            values[node] = graph.node_copy(node, values.__getitem__) if not in_linnet else graph.call_function(
                opaque(function_of(node)), *map_arg((node.args, node.kwargs), values.get))
        graph.output([values[node] for node in self.outputs])
        program: Callable[..., list[object]] = GraphModule(torch.nn.Module(), graph).forward
        return program

    def __call__(self, *inputs: object) -> list[object]:
        # Linnet would drop the tangents of forward mode, and cannot read the tensors of `torch.func`.
        if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
            return self.eager(*inputs)
        call = Call(self, inputs)
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in call.tensors):
            return call.results(LinnetFunction.apply(call, *call.tensors))
        return call.results(call.forward(records=False))


def opaque(function: Callable[..., object]) -> Callable[..., object]:
    """A plain function, which is what FX can write a call to."""

    def call(*args: object, **kwargs: object) -> object:
        return function(*args, **kwargs)

    return call


class Call:
    """One forward of a stretch, and its tape."""

    def __init__(self, stretch: Stretch, inputs: tuple[object, ...]) -> None:
        self.stretch = stretch
        self.inputs, self.input_tree = tree_flatten(inputs)
        self.tensors = [each for each in self.inputs if isinstance(each, torch.Tensor)]

    def forward(self, records: bool) -> tuple[torch.Tensor, ...]:
        _native.set_num_threads(torch.get_num_threads())
        inputs = [borrow(each, records and each.requires_grad) if isinstance(each, torch.Tensor) else each
                  for each in self.inputs]
        self.leaves = [each for each in inputs if isinstance(each, _native.Tensor)]
        self.outputs, self.output_tree = tree_flatten(_native.call_in_precision(
            self.stretch.is_mixed, lambda: self.stretch.program(*tree_unflatten(inputs, self.input_tree))))
        tensors = [each for each in self.outputs if isinstance(each, _native.Tensor)]
        self.differentiable = [tensor.requires_grad for tensor in tensors]
        self.tape = _native.Tape(tensors)
        self.inputs = self.tensors = []
        self.outputs = [None if isinstance(each, _native.Tensor) else each for each in self.outputs]
        tensors = [tensor.detach() for tensor in tensors]  # One tensor can be several results.
        return tuple(hand_over(tensor, *form) for tensor, form in zip(tensors, self.stretch.formats, strict=True))

    def results(self, tensors: Sequence[torch.Tensor]) -> list[object]:
        remaining = iter(tensors)
        return tree_unflatten([next(remaining) if each is None else each for each in self.outputs], self.output_tree)


class LinnetFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: Call, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = call.forward(records=True)
        context.call = call
        context.save_for_backward(*inputs)  # So that PyTorch notices a write to one.
        context.set_materialize_grads(False)
        context.mark_non_differentiable(
            *(output for output, flows in zip(outputs, call.differentiable, strict=True) if not flows))
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("Linnet has no second derivatives: call the uncompiled model for create_graph=True")
        inputs, call = context.saved_tensors, context.call
        retains = torch._C._autograd._get_current_graph_task_keep_graph()
        _native.set_num_threads(torch.get_num_threads())
        results = call.tape.backward([None if each is None else borrow(each) for each in gradients],
                                     call.leaves, retains)
        if not retains:
            del context.call
        return None, *(None if result is None else hand_over(result, axis_order(input.stride()), input.dtype)
                       for result, input in zip(results, inputs, strict=True))


def compile_graph(module: GraphModule, example_inputs: Sequence[object], **settings: object) -> Callable[..., object]:
    """The `mode`, `options` and `name` of `torch.compile` are for PyTorch's own compiler, and change nothing here."""
    _native.set_num_threads(torch.get_num_threads())
    graph = Graph()
    values: dict[Node, Node] = {}
    for step in plan_graph(module.graph).steps:
        if isinstance(step, Node):
            values[step] = graph.node_copy(step, values.__getitem__)
            continue
        stretch = Stretch(step)
        results = graph.call_function(opaque(stretch), tuple(values[node] for node in stretch.inputs))
        for i, node in enumerate(stretch.outputs):
            values[node] = graph.call_function(operator.getitem, (results, i))
    return GraphModule(module, graph).forward
