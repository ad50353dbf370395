"""Run a solution in a builder, as far as it takes to reach the builds of its extensions."""

import os

import torch
from torch._functorch import config
from torch._subclasses import FakeTensorMode

from nbbench._model.assignment import Assignment
from nbbench._model.device import Device
from nbbench._worker.posing.extensions import take_over
from nbbench._worker.posing.formats import FORMATS
from nbbench._worker.posing.loading import enter_folder, load_problem, load_solution


def rehearse(assignment: Assignment, device: Device) -> None:
    enter_folder(assignment)
    extensions = take_over(device.arch)
    module = load_problem(assignment, {}, is_on_cpu=device.backend == "cpu")
    problem = FORMATS[assignment.format](assignment, module, {}, device.backend, 0)
    entry = getattr(load_solution(assignment, {}, {}), problem.entry)
    model = entry(*module.get_init_inputs()) if assignment.format == "KernelBench" else None
    if extensions.has_built:
        return
    # It may build in its first call. Tensors without memory get it there, and leave the GPU to the worker.
    extensions.after_build = lambda: os._exit(0)
    config.fake_tensor_allow_unsafe_data_ptr_access = False
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        solver = entry if model is None else model.to(problem.device)
        solver(*problem.timed_case())
