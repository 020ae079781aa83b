#!/usr/bin/env python3
"""Write models.safetensors: what timm and transformers give in float64, for golden_test.cpp.

Weights and images come from a formula that the test repeats, so neither is stored.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from unittest import mock

import seeded
import timm
import torch
import transformers
from noise import noise
from safetensors.torch import save_file
from torch import nn

CLASSES = 10
BATCH = 3
SIZES = [(67, 45), (40, 40)]  # In turn, since a stride treats odd and even sides differently.
STEPS = 10
# timm's names, but for the first two and the last two.
MODELS = [
    "mobilenet_small",
    "mobilenet_tiny",
    "mobilenetv1_100",
    "mobilenetv2_050",
    "mobilenetv2_100",
    "mobilenetv2_140",
    "mobilenetv3_small_100",
    "mobilenetv3_large_100",
    "mobilenetv4_conv_small",
    "efficientnet_b0",
    "resnet18",
    "resnet34",
    "resnet50",
    "convnext_atto",
    "dinov2_small",
    "dinov2_small_pooled",
]


class Dinov2(transformers.Dinov2ForImageClassification):
    """With timm's interface, and the names of the published weights."""

    def __init__(self) -> None:
        super().__init__(transformers.Dinov2Config(
            hidden_size=384, num_attention_heads=6, image_size=518, num_labels=CLASSES))
        embeddings = self.dinov2.embeddings
        del embeddings.mask_token
        embeddings.register_buffer("mask_token", torch.zeros(1, 384))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.run(super().forward, images).logits

    def forward_intermediates(self, images: torch.Tensor, **_: bool) -> list[torch.Tensor]:
        patches = self.run(self.dinov2, images).last_hidden_state[:, 1:]
        return [patches.mT.unflatten(2, [side // 14 for side in images.shape[2:]])]

    @staticmethod
    def run(function: nn.Module, images: torch.Tensor) -> transformers.utils.ModelOutput:
        # It resizes the position embeddings in float32, whatever the model's dtype.
        with mock.patch.object(torch, "float32", torch.float64):
            return function(images)


class PooledDinov2(Dinov2):
    """Linnet's own head, on the hidden states of every third block."""

    def __init__(self) -> None:
        super().__init__()
        self.classifier = nn.Linear(4 * 3 * 384, CLASSES)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        whole = nn.functional.interpolate(images, [(side + 7) // 14 * 14 for side in images.shape[2:]], mode="bilinear")
        states = self.run(lambda x: self.dinov2(x, output_hidden_states=True), whole).hidden_states[3::3]
        normed = [self.dinov2.layernorm(state) for state in states]
        return self.classifier(torch.cat([part for x in normed for part in (x[:, 1:].amax(1), x[:, 1:].mean(1), x[:, 0])], 1))


def plain(name: str) -> str:
    return name.removeprefix("dinov2.")


def tiny() -> nn.Module:
    blocks = [["cn_r1_k3_s2_e1_c32", "cn_r1_k3_s1_e1_c32"],
              ["cn_r1_k3_s2_e1_c64", "uir_r2_a0_k3_s1_e3_c64"], ["cn_r1_k1_s1_c256"]]
    family = timm.models.efficientnet
    model = family.EfficientNet(family.decode_arch_def(blocks), CLASSES, num_features=0, stem_size=16)
    model.conv_stem.stride = (1, 1)
    model.feature_info.insert(0, {"stage": 0})
    return model


def create_model(name: str) -> nn.Module:
    if name == "dinov2_small":
        return Dinov2()
    if name == "dinov2_small_pooled":
        return PooledDinov2()
    if name == "mobilenet_tiny":
        return tiny()
    if name != "mobilenet_small":
        return timm.create_model(name, num_classes=CLASSES)
    model = timm.models.efficientnet._gen_mobilenet_v1("mobilenetv1_100", 0.5, num_classes=CLASSES)
    model.conv_stem.stride = (1, 1)
    return model


def digests(tensors: Iterable[tuple[str, torch.Tensor]]) -> torch.Tensor:
    return seeded.digests((plain(name), value) for name, value in tensors)


def layer_outputs(model: nn.Module, images: torch.Tensor) -> dict[str, torch.Tensor]:
    """Returns the output of each layer that has parameters of its own."""
    outputs: dict[str, torch.Tensor] = {}
    for name, layer in model.named_modules():
        if list(layer.parameters(recurse=False)):
            layer.register_forward_hook(
                lambda _layer, _input, output, name=name: outputs.update({name: output.clone()}))
    model(images)
    return outputs


def record(name: str) -> dict[str, torch.Tensor]:
    model = create_model(name).double()
    for key, parameter in model.named_parameters():
        parameter.data.copy_(seeded.start_value(plain(key), parameter.shape))
    # At 1e-4, ten steps of MobileNetV4 magnify one rounding to 1e-9, in PyTorch against itself.
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5, momentum=0.9)

    def images(step: int) -> torch.Tensor:
        return noise(f"images.{step}", (BATCH, 3, *SIZES[step % 2]))

    values, losses = {}, []
    for step in range(STEPS):
        optimizer.zero_grad()
        logits = model(images(step))
        labels = torch.arange(step, step + BATCH) % CLASSES
        losses.append(nn.functional.cross_entropy(logits, labels, label_smoothing=0.1))
        losses[-1].backward()
        if step == 0:
            values["logits"] = logits
            values["gradients"] = digests((k, p.grad) for k, p in model.named_parameters())
        optimizer.step()
    values["losses"] = torch.stack(losses)
    values["state"] = digests(model.state_dict().items())
    values["eval_logits"] = model.eval()(images(STEPS))
    maps = model.forward_intermediates(images(STEPS), intermediates_only=True)
    values["features"] = digests((str(i), each) for i, each in enumerate(maps))
    values["layers"] = digests(layer_outputs(model, images(STEPS)).items())
    return {key: value.detach() for key, value in values.items()}


def main() -> None:
    golden = {f"{name}/{key}": value for name in MODELS for key, value in record(name).items()}
    save_file(golden, Path(__file__).with_name("models.safetensors"),
              {"made_with": ", ".join(f"{each.__name__} {each.__version__}"
                                      for each in (timm, torch, transformers))})


if __name__ == "__main__":
    main()
