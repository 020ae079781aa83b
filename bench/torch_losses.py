"""Losses that PyTorch lacks, for its side of the benchmarks."""
import torch


def dice_loss(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """logits [N, classes, H, W] and masks [N, H, W], with a smoothing of 1."""
    chances = logits.softmax(1)
    truth = masks[:, None] == torch.arange(logits.size(1))[:, None, None]
    axes = (0, 2, 3)
    return 1 - ((2 * (chances * truth).sum(axes) + 1) / (chances.sum(axes) + truth.sum(axes) + 1)).mean()
