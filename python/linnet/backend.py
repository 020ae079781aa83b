"""The back end of `torch.compile`. Each subgraph of Linnet's ops is one node of PyTorch's autograd."""
from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import torch
from torch.autograd import forward_ad
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_unflatten
from torch.utils.checkpoint import checkpoint
from torch.utils.dlpack import from_dlpack, to_dlpack

from linnet import _native
from linnet.nodes import tensors_of
from linnet.plan import (
    checkpointed_graph,
    concrete,
    function_of,
    is_counter,
    plan_graph,
)

SHARES_THREADS = _native.share_threads_with(torch._C.__file__)
TENSOR = object()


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


class Subgraph:
    """Runs some nodes in Linnet. Their results get the dtypes and layouts that PyTorch would give."""

    def __init__(self, nodes: list[Node]) -> None:
        own = set(nodes)
        self.inputs = list({each: None for node in nodes for each in node.all_input_nodes if each not in own})
        self.outputs = [node for node in nodes if not own.issuperset(node.users)]
        self.formats = [(axis_order([concrete(stride) for stride in tensor.stride()]), tensor.dtype)
                        for tensor in tensors_of(*self.outputs)]
        self.differentiable = [tensor.requires_grad for tensor in tensors_of(*self.outputs)]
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
        tensors = [each for each in tree_leaves(inputs) if isinstance(each, torch.Tensor)]
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
            return call.results(LinnetFunction.apply(call, *tensors))
        return call.results(call.forward(tensors)[0])


def opaque(function: Callable[..., object]) -> Callable[..., object]:
    """A plain function, which is what FX can write a call to."""

    def call(*args: object, **kwargs: object) -> object:
        return function(*args, **kwargs)

    return call


class Recording(bytearray):
    """Linnet's tape of one forward, with the leaves that get its gradients.

    PyTorch frees a node's saved tensors after backward, and `checkpoint` drops them and makes them again. For the
    tape to share that life, it is saved as a tensor: this object is the memory of a tensor of one byte.
    """

    alive: ClassVar[WeakValueDictionary[int, Recording]] = WeakValueDictionary()  # By the address of that byte.

    def __init__(self, tape: _native.Tape, leaves: list[_native.Tensor]) -> None:
        super().__init__(1)
        self.tape, self.leaves = tape, leaves

    def as_tensor(self) -> torch.Tensor:
        tensor = torch.frombuffer(self, dtype=torch.uint8)
        self.alive[tensor.data_ptr()] = self
        return tensor


class Call:
    """One call of a subgraph. It keeps the arguments and results that are not tensors, with TENSOR for each tensor."""

    def __init__(self, subgraph: Subgraph, inputs: tuple[object, ...]) -> None:
        self.subgraph = subgraph
        self.inputs, self.input_tree = tree_flatten(inputs)
        self.inputs = [TENSOR if isinstance(each, torch.Tensor) else each for each in self.inputs]

    def run(self, tensors: Sequence[torch.Tensor], needs_grad: Sequence[bool] = ()) -> tuple[
            list[_native.Tensor], Recording]:
        _native.set_num_threads(torch.get_num_threads())
        leaves = [borrow(*pair) for pair in zip_longest(tensors, needs_grad, fillvalue=False)]
        outputs, self.output_tree = tree_flatten(_native.call_in_precision(
            self.subgraph.is_mixed, lambda: self.subgraph.program(*filled(self.inputs, leaves, self.input_tree))))
        self.outputs = [TENSOR if isinstance(each, _native.Tensor) else each for each in outputs]
        results = [each for each in outputs if isinstance(each, _native.Tensor)]
        # One tensor can be several results, and each needs a handle of its own.
        return [each.detach() for each in results], Recording(_native.Tape(results), leaves)

    def forward(self, tensors: Sequence[torch.Tensor], needs_grad: Sequence[bool] = ()) -> tuple[
            tuple[torch.Tensor, ...], Recording]:
        results, recording = self.run(tensors, needs_grad)
        return tuple(hand_over(each, *form) for each, form in zip(results, self.subgraph.formats, strict=True)), recording

    def results(self, tensors: Sequence[torch.Tensor]) -> list[object]:
        return filled(self.outputs, tensors, self.output_tree)


def filled(values: list[object], tensors: Sequence[object], tree: TreeSpec) -> list[object]:
    """Puts the tensors in the places marked TENSOR, and gives the values their nesting back."""
    remaining = iter(tensors)
    nested: list[object] = tree_unflatten([next(remaining) if each is TENSOR else each for each in values], tree)
    return nested


def will_drop_saved_tensors() -> bool:
    """Whether a hook such as `checkpoint`'s takes what is saved. Its second forward, inside backward, keeps it."""
    has_hooks = torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
    return has_hooks and torch._C._current_graph_task_id() == -1


class LinnetFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: Call, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        records = not will_drop_saved_tensors()
        outputs, recording = call.forward(inputs, context.needs_input_grad[1:] if records else ())
        if not records:  # The script is short of memory, and PyTorch cannot use what Linnet's pool keeps.
            _native.release_cached_memory()
        context.call = call
        # The inputs are saved so that PyTorch notices a write to one, and to record the tape again if it is lost.
        context.save_for_backward(recording.as_tensor() if records else torch.zeros(1, dtype=torch.uint8), *inputs)
        context.set_materialize_grads(False)
        context.mark_non_differentiable(
            *(output for output, flows in zip(outputs, call.subgraph.differentiable, strict=True) if not flows))
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("Linnet has no second derivatives: call the uncompiled model for create_graph=True")
        saved, *inputs = context.saved_tensors
        recording = Recording.alive.get(saved.data_ptr())
        if recording is None:
            # Vectors are copied, so that batch norm's running statistics do not take this batch twice.
            _, recording = context.call.run([each.clone() if each.ndim == 1 else each for each in inputs],
                                            context.needs_input_grad[1:])
        _native.set_num_threads(torch.get_num_threads())
        results = recording.tape.backward([None if each is None else borrow(each) for each in gradients],
                                          recording.leaves, torch._C._autograd._get_current_graph_task_keep_graph())
        return None, *(None if result is None else hand_over(result, axis_order(input.stride()), input.dtype)
                       for result, input in zip(results, inputs, strict=True))


def checkpointed(function: Callable[..., object]) -> Callable[..., object]:
    def call(*args: object, **settings: Any) -> object:
        # Tracing has made arguments of the buffers too. `checkpoint` would object that the counters among them change.
        counters = {i: each for i, each in enumerate(args) if is_counter(each)}
        return checkpoint(lambda *given: function(*(counters.get(i, each) for i, each in enumerate(given))),
                          *(None if i in counters else each for i, each in enumerate(args)), **settings)

    return call


def compile_graph(module: GraphModule, example_inputs: Sequence[object], **settings: object) -> Callable[..., object]:
    """The `mode`, `options` and `name` of `torch.compile` are for PyTorch's own compiler, and change nothing here."""
    _native.set_num_threads(torch.get_num_threads())
    graph = Graph()
    values: dict[Node, Node] = {}
    for step in plan_graph(module.graph).steps:
        if isinstance(step, Node):
            values[step] = graph.node_copy(step, values.__getitem__)
            if body := checkpointed_graph(step):  # PyTorch's node only marks the function for its own compiler.
                values[step].target = checkpointed(compile_graph(body, ()))
                values[step].args = values[step].args[1:]
            continue
        subgraph = Subgraph(step)
        results = graph.call_function(opaque(subgraph), tuple(values[node] for node in subgraph.inputs))
        for i, node in enumerate(subgraph.outputs):
            values[node] = graph.call_function(operator.getitem, (results, i))
    return GraphModule(module, graph).forward
