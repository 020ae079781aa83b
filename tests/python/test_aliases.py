"""Scripts that can tell which tensors share memory, or that watch gradients, get eager PyTorch's results."""
import random

import linnet  # noqa: F401
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad
from torch.testing import assert_close

COUNT = 60
# Each takes two tensors of [2, 4, 4, 4] and a layer, and gives another such tensor.
STATEMENTS = ["layer({a})", "layer({a})", "layer({a})", "{a} + {b}", "F.relu({a})", "{a}.permute(0, 1, 3, 2)", "{a}[:, :]",
              "{a}.view({a}.shape)", "{a}.contiguous()", "F.dropout({a}, 0.5, False)", "F.relu({a}, inplace=True)",
              "{a}.mul_(2)", "({a}[:, :2].add_(1), {a})[1]", "(torch._dynamo.graph_break(), {a})[1]"]


def random_program(generator):
    names, lines = ["x"], []
    for i in range(generator.randint(3, 8)):
        a, b = generator.choice(names[-2:]), generator.choice(names)
        lines.append(f"    t{i} = " + generator.choice(STATEMENTS).format(a=a, b=b))
        names.append(f"t{i}")
    return "\n".join(["def program(x, layer):", *lines, f"    return {', '.join(generator.sample(names, 3))}"])


def outcome(source, compiles, with_gradients):
    torch.manual_seed(0)
    scope = {"torch": torch, "F": F}
    exec(source, scope)  # noqa: S102
    layer = nn.Conv2d(4, 4, 3, padding=1).double()
    x = torch.randn(2, 4, 4, 4, dtype=torch.float64)
    with torch.set_grad_enabled(with_gradients):
        results = (torch.compile(scope["program"], backend="linnet") if compiles else scope["program"])(x, layer)
        if with_gradients:
            watched = [each for each in results if each.requires_grad]
            loss = sum((i + 1) * each.square().sum() for i, each in enumerate(results))
            return results, torch.autograd.grad(loss, [layer.weight, *watched])
    for i, each in enumerate(results):
        each[0] += i + 1
    return results, x


@pytest.mark.parametrize("with_gradients", [False, True])
def test_random_programs_with_views_writes_and_graph_breaks(with_gradients):
    generator, compared = random.Random(0), 0
    for _ in range(COUNT):
        source = random_program(generator)
        try:
            expected = outcome(source, False, with_gradients)
        except RuntimeError:
            continue  # It wrote to what backward needs, or has no gradient.
        torch._dynamo.reset()
        assert_close(outcome(source, True, with_gradients), expected, msg=lambda text, source=source: f"{source}\n{text}")
        compared += 1
    assert compared > COUNT // 3


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Conv2d(4, 2, 3)).double()


def both(script, **settings):
    results = []
    for compiles in (False, True):
        torch._dynamo.reset()
        model = small_network()
        results.append(script(torch.compile(model, backend="linnet", **settings) if compiles else model, torch.randn(2, 3, 8, 8, dtype=torch.float64)))
    assert_close(*results)


def test_a_hooked_activation_gets_its_gradient():
    def script(model, x):
        kept = []
        activation = next(each for each in model.modules() if isinstance(each, nn.ReLU))
        activation.register_forward_hook(lambda module, inputs, output: kept.append(output))
        return torch.autograd.grad(model(x).sum(), kept[0])

    both(script)


def test_forward_mode_and_function_transforms():
    def tangent(model, x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(model(forward_ad.make_dual(x, torch.ones_like(x)))).tangent

    both(tangent)
    model, x = small_network(), torch.randn(2, 3, 8, 8, dtype=torch.float64)
    gradient = torch.func.grad(lambda images: model(images).square().sum())
    assert_close(torch.compile(gradient, backend="linnet")(x), gradient(x))


def test_the_settings_of_pytorchs_compiler_are_accepted():
    both(lambda model, x: model(x), mode="reduce-overhead")
    both(lambda model, x: model(x), options={"max_autotune": True})
