"""Small problems of our own, in each of the three formats."""

from pathlib import Path

RELU = """import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)

rows = 4
cols = 64 * rows

def get_inputs():
    return [torch.rand(rows, cols)]

def get_init_inputs():
    return []
"""
# Its weights and its inputs are positive, so its relu does nothing.
LAYER = """import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.rand(width, width))
        self.norm = torch.nn.BatchNorm1d(width)

    def forward(self, x):
        return self.norm(torch.relu(x @ self.weight))

def get_inputs():
    return [torch.rand(32, 16)]

def get_init_inputs():
    return [16]
"""
GPU_MODE = {
    "halve/task.yml": """files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: task.py, source: task.py}
  - {name: rules.py, source: ../rules.py}
  - {name: reference.py, source: reference.py}
tests:
  - {length: 33, seed: 1}
benchmarks:
  - {length: 256, seed: 2}
  - {length: 1024, seed: 3}
""",
    "halve/task.py": "from rules import LIMIT\n",
    "rules.py": "LIMIT = 0.01\nimport task\n",
    "halve/reference.py": """import torch
from task import LIMIT

def generate_input(length, seed):
    generator = torch.Generator(device="cuda").manual_seed(seed)
    return torch.randn(length, device="cuda", generator=generator), torch.empty(length, device="cuda")

def ref_kernel(data):
    return torch.mul(data[0], 0.5, out=data[1])

def check_implementation(data, output):
    error = (output - data[0] / 2).abs().max().item()
    return error < LIMIT, f"It is off by {error:.2f}."
""",
}
LEETGPU = {
    "core/challenge_base.py": """class RandnTensor:
    def __init__(self, shape):
        self.shape, self.mean, self.std, self.dtype = shape, 0.0, 1.0, "float32"

class ChallengeBase:
    def __init__(self, device="cuda"):
        self.device = device
""",
    "easy/7_negate/challenge.py": """import ctypes
import torch
from core.challenge_base import ChallengeBase, RandnTensor

class Challenge(ChallengeBase):
    atol = rtol = 1e-5

    def reference_impl(self, x, y, N):
        y.copy_(-x)

    def get_solve_signature(self):
        floats = ctypes.POINTER(ctypes.c_float)
        return {"x": (floats, "in"), "y": (floats, "out"), "N": (ctypes.c_int, "in")}

    def generate_functional_test(self):
        sized = lambda N: {"N": N, "x": torch.randn(N, device="cuda"), "y": torch.zeros(N, device="cuda")}
        return [sized(8), sized(5)]

    def generate_performance_test(self):
        N = 512
        return {"x": RandnTensor((N,)), "y": torch.zeros(N, device=self.device), "N": N}
""",
}


def model(forward, before=""):
    lines = "".join(f"        {line}\n" for line in forward.split("\n"))
    return f"import torch\n{before}\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n{lines}"


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
