import pytest
import torch
from linnet.backend import compile_graph

# Only an installed package has its entry point.
if "linnet" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(compile_graph, "linnet")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)
