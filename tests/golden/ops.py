#!/usr/bin/env python3
"""Write ops.safetensors: PyTorch's float64 value and gradient for each row of deploy/op_cases.h."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from noise import noise
from safetensors.torch import save_file

BATCH = 2
LARGE, SMALL = (4, 7, 8), (4, 5, 6)
W = noise("w", (6, 4, 3, 2)) / 2
B = noise("b", (6,)) / 2
GROUPED = noise("grouped", (6, 2, 3, 3)) / 2
DEEP = noise("deep", (4, 1, 5, 5)) / 2
SQUARE = noise("square", (4, 4, 1, 1)) / 2
MATRIX = noise("matrix", (6, 8)) / 2
SPREAD = noise("spread", (6,)) / 2 + 1
ROW = noise("row", (6,))
PLANE = noise("plane", (5, 1))
CHANNELS = noise("channels", (4,))
SPREADING = noise("spreading", (4, 2, 3, 3))
SCALES = noise("scales", (4, 1, 1, 1))
DILATED = noise("dilated", (2, 4, 3, 3))


def norm(x: torch.Tensor) -> torch.Tensor:
    return F.batch_norm(x, B / 2, SPREAD, SPREAD, B)


CASES: dict[str, tuple[tuple[int, ...], Callable[[torch.Tensor], torch.Tensor]]] = {
    "conv": (LARGE, lambda x: F.relu6(norm(F.conv2d(F.pad(x, (1, 3, 2, 0)), W, B, (2, 1))))),
    "grouped": (LARGE, lambda x: F.hardswish(F.conv2d(x, GROUPED, None, 1, 2, 2, 2))),
    "depthwise": (LARGE, lambda x: x + F.conv2d(x, DEEP, padding="same", groups=4)),
    "same_with_stride": (LARGE, lambda x: F.conv2d(F.pad(x, (0, 0, 1, 1)), W, B, 2)),
    "curves_after_layers": (
        LARGE,
        lambda x: F.conv2d(
            F.leaky_relu(F.conv2d(F.silu(F.conv2d(x, SQUARE)), DEEP, None, 1, 2, 1, 4), 0.3), W
        ).sigmoid(),
    ),
    "shared_output": (LARGE, lambda x: F.relu(norm(y := F.conv2d(x, W)) + y)),
    "norm_after_relu": (LARGE, lambda x: norm(F.relu(F.conv2d(x, W)))),
    "gate": (LARGE, lambda x: x * F.hardsigmoid(x.mean((2, 3), keepdim=True))),
    "transposed": (
        (6, 3, 4),
        lambda x: norm(
            F.conv_transpose2d(x, W[:, :3], B, (2, 3), 0, (1, 2), 2, (2, 1))[:, :, 1:, :-2]
        ),
    ),
    "conv1d": ((4, 9), lambda x: F.relu(norm(F.conv1d(F.pad(x, (1, 2)), W[..., 0], B, 2)))),
    "flatten_linear": ((2, 2, 2), lambda x: F.relu(norm(F.linear(x.flatten(1), MATRIX, B)))),
    "linear_on_images": (LARGE, lambda x: F.gelu(B * F.linear(x, MATRIX)) @ MATRIX * 2 + 1),
    "max_pool": (LARGE, lambda x: F.max_pool2d(x, 3, 2, (1, 0), ceil_mode=True)),
    "avg_pool": (LARGE, lambda x: F.avg_pool2d(x, 3, 2, 1, True)),
    "avg_pool_inside": (LARGE, lambda x: F.avg_pool2d(x, 3, 2, 1, True, False)),
    "nothing": (SMALL, lambda x: x.clone()),
    "arithmetic": (SMALL, lambda x: (1 - x * ROW) / (x.abs() + 2) - PLANE - x),
    "assignments": (SMALL, lambda x: ((x * x + x) * 3 - ROW) / (2 + x * x)),
    "functions": ((7,), lambda x: (x.tanh().exp() + x.sigmoid().sqrt()).log() + x**2 + 2**x),
    "angles": ((7,), lambda x: (3 * x).sin() + x.cos() * x.atan()),
    "rounding": (SMALL, lambda x: x * ((4 * x).floor() + 2 * (4 * x).round() + 9 * x.sign())),
    "activations": (
        (3, 7),
        lambda x: (
            F.silu(x)
            + F.gelu(x)
            + F.gelu(x, approximate="tanh")
            + F.leaky_relu(x, 0.2)
            + F.hardswish(x)
            + F.softplus(x, 15)
        ),
    ),
    "elu_and_prelu": ((6, 2, 3), lambda x: F.elu(x, 0.3) + F.prelu(x, ROW) + F.prelu(x * 2, ROW[:1])),
    "einsum": (
        (2, 3, 6),
        lambda x: torch.einsum("bhid,bhjd->bjih", x, x * x) + torch.einsum("...hid,d->...ih", x, ROW)[:, None],
    ),
    "unfold": ((2, 5, 6), lambda x: F.unfold(x, (2, 3), dilation=(1, 2), padding=(1, 2), stride=(2, 1))),
    "bounds": (SMALL, lambda x: x.clamp(-0.5) + x.clamp(-1, 1) + x.maximum(ROW) + x.minimum(x * x)),
    "reductions": (
        SMALL,
        lambda x: x.sum((1, 3)) + x.mean((1, 3)) + x.amax((1, 3)) + x.amin((1, 3)) + x.var((1, 3)),
    ),
    "one_axis": (SMALL, lambda x: x.sum(1, True) + (50 * x).logsumexp(-1, True) / 50 + x.cumsum(2)),
    "where": (
        (3, 4),
        lambda x: (
            x.where(x > 0, 0.3 * (x.exp() - 1))
            + torch.where(x <= -1, 2, x * x)
            + torch.where(x >= 1, 0.5, -1)
        ),
    ),
    "logic": (
        (3, 4),
        lambda x: (
            x
            * (
                ((high := x > 0.5) & (x < 1))
                + 2 * (high | (x.floor() == -1))
                + 4 * (~high ^ (x.round() != 0))
                + 8 * torch.where(high, x > 1, x < -1)
            )
        ),
    ),
    "masked_fill": (
        (2, 3, 6),
        lambda x: (
            x.masked_fill((x < 0) & (torch.arange(6) > 0), -torch.inf).softmax(-1)
            + x.masked_fill(ROW > 0, 3)
        ),
    ),
    "any_and_all": (
        (2, 3, 4),
        lambda x: (
            x * (x > 1.5).any(-1, True)
            + x * x * x.floor().all(1)[:, None]
            + x * (x < -1.9).any((1, 2), True)
        ),
    ),
    "remainder": (
        (3, 6),
        lambda x: (3 * x) % 0.7 + x % ROW + torch.tensor(5.0) % (x + 3) + x * ((4 * x).long() % -3),
    ),
    "keypoints": (
        (3, 4, 5),
        lambda x: torch.cat(
            [
                (peak := (maps := x.flatten(2)).argmax(2, True)) % 5,
                peak // 5,
                maps.gather(2, peak),
                maps.argmin(-1, True),
            ],
            2,
        ),
    ),
    "index_arithmetic": (
        (3, 4, 5),
        lambda x: (
            x
            * (
                (1 - 2 * (index := x.argmax(1, True))).abs().clamp(2, 4)
                + index.flip(2).cumsum(3)
                + index.amax(2, True)
                + index**2
                + torch.cat([index == 1, index == 2], 1).sum(3).argmax(1, True)[..., None]
                + (index > 0)
            )
        ),
    ),
    "std_and_norms": (
        (2, 3, 4),
        lambda x: (
            x.std((1, -1))
            + x.std(1, correction=0).sum(-1)
            + sum(
                torch.linalg.vector_norm(y, p, (1, 3))
                for y, p in [(x, 2), (x, 1), (x, 3), (x + 5, -0.5), (x, torch.inf), (x.floor(), 0)]
            )
        ),
    ),
    "chunks": (
        (5, 2, 3),
        lambda x: torch.cat(
            [
                (parts := x.chunk(3, 1))[0] * parts[1] + parts[2],
                ((columns := x.unbind(-1))[0] * columns[2])[..., None] * x,
            ],
            1,
        ),
    ),
    "repeat": ((1, 2, 3), lambda x: x.repeat(1, 3, 1, 2) + ROW.repeat(len(x), 1, 2, 1)),
    "roll": ((2, 3, 4), lambda x: x.roll((-1, 6), (2, -1)) + x * x.roll(3, 2)),
    "lerp": ((3, 6), lambda x: x.lerp(ROW, 0.3) + ROW.lerp(x * x, 0.8) + x.lerp(x * x, x.sin())),
    "acos": ((7,), lambda x: (0.9 * x.sin()).acos() + (1 + x * x).rsqrt()),
    "soft_argmax": (
        (2, 3, 6),
        lambda x: (
            x.softmax(-1)
            * (grid := torch.meshgrid(torch.arange(3.0), ROW, indexing="ij"))[0]
            * grid[1]
            + x * torch.meshgrid(ROW, torch.arange(3.0), indexing="xy")[1]
        ).sum((2, 3)),
    ),
    "cdist": (
        (3, 6),
        lambda x: torch.cdist(x, x) + torch.cdist(x, x * x, 1) + torch.cdist(x, ROW[None], 3),
    ),
    "cdist_of_many": ((26, 2), lambda x: torch.cdist(x, x[:, :2] + 9)),
    "cosine_similarity": (
        (6, 6),
        lambda x: (
            F.cosine_similarity(x, x * x + 1)
            + F.cosine_similarity(x, ROW, -1)
            + F.cosine_similarity(ROW, x, 1)
        ),
    ),
    "scatter_add": (
        (3, 4, 5),
        lambda x: (
            x.scatter_add(1, (bins := (5 * x.abs()).long() % 3)[..., :4], F.pad(x * x, (0, -1)))
            + torch.zeros_like(x).scatter_add(-1, bins, torch.ones_like(x)) * x
        ),
    ),
    "affine_grid": (
        (2, 3),
        lambda x: (
            F.affine_grid(x, [len(x), 1, 3, 4], False) * F.affine_grid(x, [len(x), 1, 3, 4], True)
        ),
    ),
    "like_factories": (
        (3,),
        lambda x: x * torch.full_like(x, 3) + torch.ones_like(x, dtype=torch.int64),
    ),
    "softmax": (SMALL, lambda x: x.softmax(1) + x.log_softmax(-1)),
    "views": (
        SMALL,
        lambda x: x[..., 1:-1:2].transpose(1, 3).flatten(2)[:, None].expand(-1, 3, -1, -1),
    ),
    "shuffle": (SMALL, lambda x: F.channel_shuffle(x, 2)),
    "pixel_shuffle": ((8, 2, 3), lambda x: F.pixel_shuffle(x, 2)),
    "rows_of_samples": (SMALL, lambda x: x.reshape(-1, 6).softmax(1)),
    "joins": (SMALL, lambda x: torch.stack([x[:, 2:], x[:, :2], x[:, :2]], 2)),
    "depthwise_one_by_one": (SMALL, lambda x: F.conv2d(x, SCALES, groups=4)),
    "taps_in_padding": (SMALL, lambda x: F.conv2d(x, DILATED, None, 1, 5, 5)),
    "joined_channels": (
        SMALL,
        lambda x: torch.cat([F.silu(wide := torch.cat([x, x * x], 1)), wide[:, 1:4], wide[:, 2:]], 1),
    ),
    "index_select": (SMALL, lambda x: x[:, :, [4, 0, 0]].flip(1, -1)),
    "pads": (
        SMALL,
        lambda x: (
            F.pad(x, (1, 2, -1, 3), value=7)
            + F.pad(x, (4, -1, 0, 2), "reflect")
            + F.pad(x, (3, 0, 1, 1), "replicate")
        ),
    ),
    "layer_norm": (SMALL, lambda x: F.layer_norm(x, [6], ROW, ROW) + F.layer_norm(x, [5, 6])),
    "channel_norms": (
        SMALL,
        lambda x: (
            F.group_norm(x, 2, CHANNELS, CHANNELS)
            + F.batch_norm(x, CHANNELS, 1 + CHANNELS)
            + F.normalize(x)
        ),
    ),
    "nearest": (SMALL, lambda x: F.interpolate(F.interpolate(x, scale_factor=2), (7, 5))),
    "bilinear": (
        SMALL,
        lambda x: F.interpolate(
            F.interpolate(x, None, 1.7, "bilinear"), (4, 9), None, "bilinear", True
        ),
    ),
    "bicubic": (
        SMALL,
        lambda x: F.interpolate(F.interpolate(x, None, 1.5, "bicubic"), (3, 11), None, "bicubic"),
    ),
    "down_and_up": (
        SMALL,
        lambda x: x + F.interpolate(F.max_pool2d(x, 2), (5, 6), None, "bilinear"),
    ),
    "adaptive": (SMALL, lambda x: F.adaptive_avg_pool2d(x, (3, 4)) + F.adaptive_avg_pool2d(x, 1)),
    "pools_after_pads": (
        SMALL,
        lambda x: (
            F.max_pool2d(F.pad(x - 3, [1] * 4), 3)
            + F.avg_pool2d(F.pad(x, [1] * 4), 3)
            + F.max_pool2d(x, 3, 3, 1)
        ),
    ),
    "output_padding": (SMALL, lambda x: F.conv_transpose2d(x, SPREADING, None, 1, 1, 1, 1, 2)),
    "batch_sized_constants": ((4, 6), lambda x: torch.cat([ROW.expand(len(x), 1, 6), x], 1)),
    "products": (SMALL, lambda x: (x @ x.mT).softmax(-1) @ x),
    "attention": (
        SMALL,
        lambda x: F.scaled_dot_product_attention(x, (x * x)[:, :, :4], x[:, :, 1:, :3]),
    ),
    "masked_attention": (
        (5, 6),
        lambda x: F.scaled_dot_product_attention(
            x, 2 * x, x, torch.ones(5, 5).bool().tril() & (torch.arange(5) > 0), scale=0.3
        ),
    ),
    "biased_attention": ((2, 5, 5), lambda x: F.scaled_dot_product_attention(x, x, x, x[:, :1])),
    "sort": (SMALL, lambda x: x.sort(2).values + x.sort(-1, descending=True).values * x.argsort(1)),
    "topk": (
        SMALL,
        lambda x: x.topk(2, 1).values + x.topk(2, 1, False).values * x.topk(2, 1).indices,
    ),
    "gather": (SMALL, lambda x: x.gather(2, x.argsort(3)[..., :4] % 5)),
    "scatter": (SMALL, lambda x: x.scatter(-1, x.topk(2).indices, (x * x)[..., :2])),
    "masks": (
        SMALL,
        lambda x: torch.cat(
            [
                x[(x > 0) & ~(x > 1)],
                x[x.sum(3).abs() > 2].flatten(),
                ((x > 1) ^ (x > 1.5)).nonzero().flatten(),
            ]
        ),
    ),
    "rows": (SMALL, lambda x: x[-1] * x[[1, -2, 1]]),
    "one_hot": (
        SMALL,
        lambda x: x * F.one_hot(x.argmax(3), 6) + x * torch.linspace(-1, 2, 6).double(),
    ),
    "kl_div": (
        (6,),
        lambda x: torch.stack(
            [
                (
                    torch.where(x > -1, 1, 0)
                    * F.kl_div(x.log_softmax(1), (x * x).softmax(1), reduction="none")
                ).mean(),
                F.kl_div(x, x * x, reduction="batchmean", log_target=True),
            ]
        ),
    ),
    "smooth_l1": (
        SMALL,
        lambda x: F.smooth_l1_loss(x, x * x, reduction="none", beta=0.7) + F.smooth_l1_loss(x, -x),
    ),
    "grid_zeros": (SMALL, lambda x: F.grid_sample(x, 1.3 * x[..., :2])),
    "grid_border": (
        SMALL,
        lambda x: F.grid_sample(x, 1.3 * x[..., :2], "bilinear", "border", True),
    ),
    "grid_reflection": (
        SMALL,
        lambda x: F.grid_sample(x, 1.3 * x[..., :2], "bilinear", "reflection"),
    ),
    "grid_nearest": (
        SMALL,
        lambda x: F.grid_sample(x, 1.3 * x[..., :2], "nearest", "reflection", True),
    ),
}


def main() -> None:
    torch.set_default_dtype(torch.float64)
    golden = {}
    for name, (sample, function) in CASES.items():
        x = (2 * noise(name, (BATCH, *sample))).requires_grad_()
        value = function(x)
        value.backward(noise("gradient", value.shape))
        golden[f"{name}/value"] = value.detach().contiguous()
        golden[f"{name}/gradient"] = x.grad.contiguous()
    save_file(
        golden,
        Path(__file__).with_name("ops.safetensors"),
        {"made_with": f"torch {torch.__version__}"},
    )


if __name__ == "__main__":
    main()
