import copy
import gc
import subprocess
import sys

import linnet
import pytest
import torch
import torch.nn.functional as F
from linnet import _native
from linnet.backend import Call, Recording, compile_graph
from linnet.plan import plan_graph
from linnet.rules import RULES
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


class Net(nn.Module):
    def __init__(self, middle=lambda x: x):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU6(inplace=True))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.BatchNorm2d(8), nn.SiLU())
        self.middle = middle
        self.head = nn.Linear(8, 5)

    def forward(self, x):
        x = self.middle(self.stem(x))
        y = self.block(x)
        y += x
        return self.head(y.mean((2, 3)))


def images(batch=4, dtype=torch.float64):
    return torch.randn(batch, 3, 8, 8, dtype=dtype)


def compare(model, script, dtype=torch.float64, dynamic=None, **tolerance):
    """Runs the script on the model and on a compiled copy, and compares all that they leave."""
    results = []
    for compiles in (False, True):
        torch.manual_seed(1)
        own = copy.deepcopy(model).to(dtype)
        result = script(torch.compile(own, backend="linnet", dynamic=dynamic) if compiles else own)
        results.append((result, own.state_dict(), [each.grad for each in own.parameters()]))
    assert_close(*results, **(tolerance or {"rtol": 1e-9, "atol": 1e-10}))


def one_step(model, dtype=torch.float64):
    x = images(dtype=dtype).requires_grad_()
    output = model(x)
    output.float().square().sum().backward()
    return output, x.grad


def test_a_plain_network_is_one_subgraph_and_explaining_changes_nothing():
    model = Net().double()
    before = copy.deepcopy(model.state_dict())
    report = linnet.explain(model, images())
    assert (report.subgraphs, report.in_linnet["conv2d"]) == (1, 2)
    assert [op for op, _ in report.in_pytorch] == ["add_"]
    assert_close(model.state_dict(), before)


def test_training_with_accumulation_short_batches_and_evaluation():
    def script(model):
        optimizer = torch.optim.AdamW(model.parameters(), eps=1e-3)
        for batch in (4, 4, 3, 2):
            optimizer.zero_grad()
            for _ in range(2):
                model(images(batch)).square().mean().backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            return model(images(1)), model(images(5))

    compare(Net(), script)


def test_two_forwards_a_retained_graph_and_hooks():
    def script(model):
        next(model.parameters()).register_hook(lambda gradient: 3 * gradient)
        loss = (model(images()) * model(images())).sum()
        loss.backward(retain_graph=True)
        loss.backward()
        with pytest.raises(RuntimeError, match="second time"):
            loss.backward()
        return loss

    compare(Net(), script)


def test_frozen_layers():
    model = Net()
    model.stem.requires_grad_(False).eval()
    model.block[1].eval()
    compare(model, lambda model: model(images()).sum().backward())


def test_autocast():
    def script(model):
        with torch.autocast("cpu", torch.bfloat16):
            return one_step(model, torch.float32)

    compare(Net(), script, torch.float32, rtol=0.05, atol=0.05)  # bfloat16 keeps 8 bits.


def write_through_a_view(x):
    y = x * 2
    y[:, :4].mul_(3)
    y[:, 7] = 1
    return y


def read_after_a_write(x):
    y = x - 1
    alias = y.transpose(2, 3)
    F.relu(y, inplace=True)
    return alias + y


def break_the_graph(x):
    return x if x.sum() > 0 else -x


@pytest.mark.parametrize("middle", [
    F.mish, F.dropout, write_through_a_view, read_after_a_write, break_the_graph,
    lambda x: x.view(4, 2, 4, 8, 8).roll(1, 1).view(x.shape), lambda x: x.view(4, -1).cumsum(1).view_as(x),
    lambda x: torch.add(x, x, alpha=2), lambda x: x * x.detach(), lambda x: x * (x > 0.5), lambda x: x[..., 1:]])
def test_other_ops_run_in_pytorch_between_subgraphs(middle):
    compare(Net(middle), one_step)
    assert linnet.explain(Net(middle).double(), images()).in_linnet["conv2d"] == 2


def every_rule(x):
    kernel = x[:2, :, :3, :3].reshape(8, 2, 3, 3) * 0.1
    rows = x.flatten(2).transpose(1, 2).contiguous()
    first, second = x.chunk(2, 1)
    return [
        F.conv2d(x, kernel, padding="same", groups=4), F.conv_transpose2d(x, kernel, None, 2, 1, 1, 4),
        F.layer_norm(rows, (8,)), F.group_norm(x, 2), F.scaled_dot_product_attention(rows, rows, rows * 2, scale=0.1),
        F.dropout(x, 0.5, False), F.max_pool2d(x, 3, 2, ceil_mode=True), F.avg_pool2d(x, 3, 1, 1, False, False),
        F.adaptive_avg_pool2d(x, 3), F.adaptive_avg_pool2d(x, 1), F.interpolate(x, scale_factor=1.5),
        F.interpolate(x, (5, 11), mode="bilinear"), F.pad(x, (1, 0, 2, 1), value=0.5), F.relu(x - 1), F.relu6(4 * x),
        F.hardswish(x), F.hardsigmoid(x), x.sigmoid(), F.leaky_relu(1 - x, 0.2), F.gelu(x, approximate="tanh"),
        F.gelu(x), x.softmax(1), x.tanh() / (2 + x), rows @ rows.permute(0, 2, 1), x.sum(1), x.mean(-1, True),
        torch.cat([second, first], 1), x.split([3, 5], 2)[1], x.unbind(1)[2], x[1, ::2, -3:], x[:, :8, :],
        torch.stack([second, first], -2), x[:, :1].expand_as(x),
        x.norm(p=2, dim=(2, 3), keepdim=True), (x - x).norm(dim=1), x.norm(),
        torch.addcmul(first, second, first), x.view(x.size(0), -1).unsqueeze(1).expand(-1, 2, -1)]


def test_every_rule():
    class Rules(Net):
        def forward(self, x):
            return [2 * each for each in every_rule(self.stem(x))]  # Returned views would stay in PyTorch.

    def script(model):
        outputs = model(images())
        sum((each * torch.randn(each.shape)).sum() for each in outputs).backward()
        return outputs

    compare(Rules(), script, rtol=1e-6, atol=1e-6)  # PyTorch's hardsigmoid has a float32 sixth.
    report = linnet.explain(Rules().double(), images())
    assert [op for op, _ in report.in_pytorch] == ["add_"], str(report)
    assert {RULES[op] for op in report.in_linnet} >= set(RULES.values()) - {
        RULES[op] for op in ("linear", "silu", "size")}


def test_an_output_has_pytorchs_layout_and_may_be_written_to():
    def script(model):
        output = model(images())
        output.view(4, -1).mul_(2)
        output.sum().backward()
        return output

    compare(nn.Sequential(nn.Conv2d(3, 8, 1), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 1)), script)


def test_a_write_to_a_weight_before_backward_is_an_error():
    model = Net().double()
    loss = torch.compile(model, backend="linnet")(images()).sum()
    with torch.no_grad():
        model.head.weight.add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        loss.backward()


def test_a_second_derivative_is_an_error():
    x = images().requires_grad_()
    loss = torch.compile(Net().double(), backend="linnet")(x).sum()
    with pytest.raises(RuntimeError, match="second derivatives"):
        torch.autograd.grad(loss, x, create_graph=True)


def train_as_rank(rank, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # Large enough for two buckets, at which PyTorch splits the graph.
    model = nn.Sequential(Net(), nn.Linear(5, 600), nn.Linear(600, 600), nn.ReLU(True), nn.Linear(600, 600)).double()
    expected = copy.deepcopy(model)
    batches = [images(), images()]
    parallel = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
    torch.compile(parallel, backend=compile_graph)(batches[rank]).square().sum().backward()
    sum(expected(batch).square().sum() / 2 for batch in batches).backward()
    torch.distributed.destroy_process_group()
    assert_close([each.grad for each in model.parameters()], [each.grad for each in expected.parameters()])


def test_distributed_data_parallel(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(train_as_rank, [tmp_path / "store"], nprocs=2)


def test_forking_loader_workers():
    def script(model):
        loader = torch.utils.data.DataLoader(images(8), 4, num_workers=2, multiprocessing_context="fork", timeout=60)
        return [model(batch) for _ in range(2) for batch in loader]

    compare(Net(), script)


def test_the_thread_count_is_pytorchs():
    before = torch.get_num_threads()
    model = torch.compile(Net().double(), backend="linnet")
    for count in (3, 1, before):
        torch.set_num_threads(count)
        model(images())
        assert _native.num_threads() == count


@pytest.mark.parametrize("imports", ["linnet, torch", "torch, linnet"])
def test_linnet_starts_no_thread_of_its_own(imports):
    subprocess.run([sys.executable, "-c", f"""
import os, {imports}
from linnet import backend
torch.set_num_threads(4)
model, x = torch.nn.Conv2d(32, 32, 3), torch.randn(8, 32, 64, 64)
model(x).relu()
compiled = torch.compile(model, backend=backend.compile_graph)
before = set(os.listdir("/proc/self/task"))
compiled(x)
assert backend.SHARES_THREADS and len(set(os.listdir("/proc/self/task")) - before) < 3
"""], check=True)


def test_layers_fuse_with_dynamic_shapes_and_settings():
    def script(model):
        results = [one_step(model)]
        model.stem[1].eps, model.stem[2].max_val, model.middle.negative_slope = 0.1, 1.0, 0.3
        return results, one_step(model), model(images(3))

    model, graphs = Net(nn.LeakyReLU()), []
    compare(model, script, dynamic=True)
    torch.compiler.reset()
    torch.compile(model.double(), backend=lambda module, _: graphs.append(module) or module, dynamic=True)(images())
    [subgraph] = [step for step in plan_graph(graphs[0].graph).steps if isinstance(step, list)]
    assert [node.target for node in subgraph].count(F.batch_norm) == 2


class Checkpointed(Net):
    def __init__(self, reentrant=False):
        super().__init__(nn.Dropout())
        self.reentrant = reentrant

    def forward(self, x):
        x = checkpoint(lambda x: self.block(self.middle(self.stem(x))), x, use_reentrant=self.reentrant)
        return self.head(x.mean((2, 3)))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_inside_runs_in_linnet(reentrant):
    compare(Checkpointed(reentrant), one_step)
    assert linnet.explain(Checkpointed(reentrant).double(), images()).in_linnet["conv2d"] == 2


def test_a_checkpoint_that_writes_to_a_buffer_stays_in_pytorch():
    model = Checkpointed().double()
    nn.utils.parametrizations.spectral_norm(model.block[0])
    one_step(torch.compile(model, backend="linnet"))
    assert model.stem[0].weight.grad.any()


def test_a_checkpoint_around_and_hooks_that_copy_saved_tensors():
    def script(model):
        loss = checkpoint(model, images(), use_reentrant=False).square().sum()
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, torch.clone):
            loss += model(images()).square().sum()
        loss.backward(retain_graph=True)
        loss.backward()
        return loss

    compare(Net(), script)


def test_a_checkpoint_keeps_no_tape_and_costs_one_more_forward(monkeypatch):
    runs, run = [], Call.run
    monkeypatch.setattr(Call, "run", lambda *args: runs.append(1) or run(*args))
    gc.collect()
    before = len(Recording.alive)
    model = torch.compile(Net().double(), backend="linnet")
    plain = model(images()).sum()
    loss = checkpoint(model, images(), use_reentrant=False).sum()
    assert len(Recording.alive) == before + 1
    (plain + loss).backward()
    assert (len(Recording.alive), len(runs)) == (before, 3)
    runs.clear()
    loss = torch.compile(Checkpointed().double(), backend="linnet")(images()).sum()
    assert len(Recording.alive) == before + 1  # The head's.
    loss.backward()
    assert len(runs) == 5


def test_compiling_in_place_keeps_the_state_dicts_names():
    model = Net().double()
    names = list(model.state_dict())
    model.compile(backend="linnet")
    assert model(images()).grad_fn.name() == "LinnetFunctionBackward"
    assert list(model.state_dict()) == names
