"""PyTorch's functions and tensor methods, by name and with their signatures, on Linnet's tensors.

A call that raises when it is tried, for an argument that is missing here or for any other reason,
stays in PyTorch.
"""
from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from linnet import _native as ops
from linnet._native import Tensor

Ints = int | Sequence[int]
Rule = TypeVar("Rule", bound=Callable[..., object])

RULES: dict[str, Callable[..., object]] = {}
# Those whose result may share its input's memory without having changed it.
VIEWS: set[str] = set()
# Without one of these, a subgraph gains too little to pay for its copies.
LAYERS = {"conv2d", "conv_transpose2d", "linear", "batch_norm", "scaled_dot_product_attention"}


def rule(names: str, view: bool = False) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        VIEWS.update(names.split() if view else [])
        return function

    return register


def refuse_if(condition: object, what: str) -> None:
    if condition:
        raise NotImplementedError(f"Linnet lacks {what}")


def listed(values: Ints) -> list[int]:
    return [values] if isinstance(values, int) else list(values)


def pair(values: Ints) -> list[int]:
    return (listed(values) * 2)[:2]


def joined(values: Sequence[Ints]) -> list[int]:
    """Sizes or axes, which come one by one or as a sequence."""
    return [each for value in values for each in listed(value)]


@rule("conv2d")
def conv2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1,
           padding: Ints | str = 0, dilation: Ints = 1, groups: int = 1) -> Tensor:
    if isinstance(padding, str):
        spans = [(size - 1) * step for size, step in zip(weight.shape[2:], pair(dilation), strict=True)]
        refuse_if(padding == "same" and any(span % 2 for span in spans), "uneven padding by name")
        padding = [span // 2 for span in spans] if padding == "same" else 0
    return ops.conv2d(input, weight, bias, pair(stride), pair(padding), pair(dilation), groups)


@rule("conv_transpose2d")
def conv_transpose2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1,
                     padding: Ints = 0, output_padding: Ints = 0, groups: int = 1, dilation: Ints = 1) -> Tensor:
    return ops.conv_transpose2d(input, weight, bias, pair(stride), pair(padding), pair(output_padding),
                                pair(dilation), groups)


@rule("linear")
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return ops.linear(input, weight, bias)


@rule("batch_norm")
def batch_norm(input: Tensor, running_mean: Tensor | None, running_var: Tensor | None,
               weight: Tensor | None = None, bias: Tensor | None = None, training: bool = False,
               momentum: float = 0.1, eps: float = 1e-5) -> Tensor:
    return ops.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


@rule("layer_norm")
def layer_norm(input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, bias: Tensor | None = None,
               eps: float = 1e-5) -> Tensor:
    return ops.layer_norm(input, listed(normalized_shape), weight, bias, eps)


@rule("group_norm")
def group_norm(input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None,
               eps: float = 1e-5) -> Tensor:
    return ops.group_norm(input, num_groups, weight, bias, eps)


@rule("scaled_dot_product_attention")
def attention(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, dropout_p: float = 0,
              is_causal: bool = False, scale: float | None = None) -> Tensor:
    refuse_if(dropout_p, "PyTorch's random numbers")
    return ops.attention(query, key, value, attn_mask, is_causal, scale)


@rule("dropout dropout2d", view=True)
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    refuse_if(training and p, "PyTorch's random numbers")
    return input


@rule("max_pool2d")
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False) -> Tensor:
    refuse_if(pair(dilation) != [1, 1] or return_indices, "a pool's dilation and indices")
    return ops.max_pool2d(input, pair(kernel_size), pair(stride or kernel_size), pair(padding), ceil_mode)


@rule("avg_pool2d")
def avg_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               ceil_mode: bool = False, count_include_pad: bool = True,
               divisor_override: int | None = None) -> Tensor:
    refuse_if(divisor_override, "divisor_override")
    return ops.avg_pool2d(input, pair(kernel_size), pair(stride or kernel_size), pair(padding), ceil_mode,
                          count_include_pad)


@rule("adaptive_avg_pool2d")
def adaptive_avg_pool2d(input: Tensor, output_size: Ints) -> Tensor:
    if pair(output_size) == [1, 1]:
        return mean(input, [-2, -1], keepdim=True)
    return ops.adaptive_avg_pool2d(input, pair(output_size))


@rule("interpolate")
def interpolate(input: Tensor, size: Ints | None = None, scale_factor: float | None = None, mode: str = "nearest",
                align_corners: bool | None = None, recompute_scale_factor: bool | None = None,
                antialias: bool = False) -> Tensor:
    modes = ["nearest", "bilinear", "bicubic"]
    refuse_if(mode not in modes or recompute_scale_factor or antialias, "this kind of interpolation")
    return ops.upsample(input, pair(size or 0), scale_factor or 0, modes.index(mode), bool(align_corners))


@rule("pad")
def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    refuse_if(mode != "constant", f"padding by {mode}")
    return ops.pad(input, pad, value or 0)


def activation(name: str) -> Callable[..., Tensor]:
    return lambda input, inplace=False: ops.activate(input, name, 0)


for _name in ["relu", "relu6", "hardswish", "hardsigmoid", "silu", "sigmoid"]:
    rule(f"{_name} {_name}_")(activation(_name))


@rule("hardtanh")
def hardtanh(input: Tensor, min_val: float = -1, max_val: float = 1, inplace: bool = False) -> Tensor:
    refuse_if((min_val, max_val) != (0, 6), "a hardtanh other than relu6")
    return ops.activate(input, "relu6", 0)


@rule("leaky_relu")
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return ops.activate(input, "leaky_relu", negative_slope)


@rule("gelu")
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    return ops.activate(input, "gelu" if approximate == "none" else "gelu_tanh", 0)


@rule("softmax")
def softmax(input: Tensor, dim: int, _stacklevel: int | None = None, dtype: None = None) -> Tensor:
    return ops.softmax(input, dim)


rule("add add_ iadd")(ops.add)
rule("sub sub_ isub")(ops.sub)
rule("mul mul_ imul")(ops.mul)
rule("div div_ truediv itruediv")(ops.div)
rule("matmul bmm")(ops.matmul)
rule("tanh")(ops.tanh)


@rule("addcmul")
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor) -> Tensor:
    return ops.add(input, ops.mul(tensor1, tensor2))


@rule("mean")
def mean(input: Tensor, dim: Ints = (), keepdim: bool = False) -> Tensor:
    if len(input.shape) == 4 and {axis % 4 for axis in listed(dim)} == {2, 3}:
        pooled = ops.global_avg_pool(input)  # It fuses with the layer before it.
        return ops.reshape(pooled, [*pooled.shape, 1, 1]) if keepdim else pooled
    return ops.mean(input, listed(dim), keepdim)


@rule("sum")
def total(input: Tensor, dim: Ints = (), keepdim: bool = False) -> Tensor:
    return ops.sum(input, listed(dim), keepdim)


@rule("norm")
def norm(input: Tensor, p: float | str = "fro", dim: Ints = (), keepdim: bool = False) -> Tensor:
    refuse_if(p not in (2, "fro"), "norms other than the Euclidean")
    return ops.norm(input, listed(dim), keepdim)


@rule("cat concat")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return ops.cat(tensors, dim)


@rule("stack")
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return ops.cat([ops.unsqueeze(tensor, dim) for tensor in tensors], dim)


@rule("contiguous", view=True)
def contiguous(input: Tensor, memory_format: object = None) -> Tensor:
    return input  # Linnet takes any strides, and what leaves a subgraph gets PyTorch's.


@rule("view reshape", view=True)
def reshape(input: Tensor, *shape: Ints) -> Tensor:
    return ops.reshape(input, joined(shape))


@rule("permute", view=True)
def permute(input: Tensor, *dims: Ints) -> Tensor:
    return ops.permute(input, joined(dims))


@rule("expand", view=True)
def expand(input: Tensor, *sizes: Ints) -> Tensor:
    return ops.expand(input, joined(sizes))


@rule("expand_as", view=True)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return ops.expand(input, other.shape)


@rule("flatten", view=True)
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    return ops.flatten(input, start_dim, end_dim)


rule("transpose", view=True)(ops.transpose)
rule("unsqueeze", view=True)(ops.unsqueeze)


@rule("split", view=True)
def split(tensor: Tensor, split_size_or_sections: Ints, dim: int = 0) -> tuple[Tensor, ...]:
    sizes = split_size_or_sections
    if isinstance(sizes, int):
        sizes = [sizes] * -(-tensor.shape[dim] // sizes)
    return tuple(ops.slice(tensor, dim, sum(sizes[:i]), sum(sizes[:i + 1]), 1) for i in range(len(sizes)))


@rule("chunk", view=True)
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    return split(input, -(-input.shape[dim] // chunks), dim)


@rule("unbind", view=True)
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(ops.select(input, dim, i) for i in range(input.shape[dim]))


@rule("getitem", view=True)
def getitem(input: Tensor | tuple[Tensor, ...], index: int | slice | tuple[int | slice, ...]) -> object:
    parts = index if isinstance(index, tuple) else (index,)
    if isinstance(input, tuple):
        return input[parts[0]]
    for axis, part in reversed(list(enumerate(parts))):
        refuse_if(type(part) not in (int, slice), "indices other than numbers and slices")
        if isinstance(part, slice) and part.indices(input.shape[axis]) == (0, input.shape[axis], 1):
            continue  # An op here would keep the layers on either side from fusing their gradients.
        input = (ops.slice(input, axis, *part.indices(input.shape[axis])) if isinstance(part, slice)
                 else ops.select(input, axis, part))
    return input


@rule("size")
def size(input: Tensor, dim: int | None = None) -> int | tuple[int, ...]:
    return tuple(input.shape) if dim is None else input.shape[dim]
