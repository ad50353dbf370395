"""What the architecture page says of columns, kinds of measurement and purposes."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from kernels import SCALE, SCALE_SETUP, cell, elementwise

import nbbench
from nbbench._benchmark.benchmark import controller_of
from nbbench._engine.pool import pool
from nbbench._engine.process import StopFlag
from nbbench._engine.recovery import Recovery
from nbbench._model.job import Task
from nbbench._model.purpose import Check

KIND = """
import os
from nbbench._model.notes import Note

ORDER = 40

def measure(plan, variants):
    for variant in variants:
        if plan.may_risk(variant, 10, Note("no-width", "No width.")):
            if plan.scope.axes["block"] == 32:
                os._exit(1)
            yield variant, {"width": plan.scope.axes["block"]}
"""
COLUMN = 'Column("width", "Width of a block", "B", higher_is_better=True, heading="Wide"),'
SCRIPT = f"""
import nbbench
axes = {{"n": 8, "block": [64, 128]}}
search = nbbench.Benchmark(source={SCALE!r}, axes=axes, tune="block", objective="width", backend="cpu")
search.run()
sweep = nbbench.Benchmark(source={SCALE!r}, axes=axes | {{"block": [64, 32]}}, backend="cpu")
sweep.run()
sweep.to_csv("sweep.csv")
plot = sweep.plot(y="width").picture().html
print(search.best().block.item(), plot[:1], nbbench.load("sweep.csv").width[0])
print(*sweep.df.status, *sweep.df.message)
sweep.show(static=True)
"""


def test_new_measurement_is_one_file_and_its_column_one_entry(tmp_path):
    package = Path(shutil.copytree(Path(nbbench.__file__).parent, "copy/nbbench"))
    (package / "_worker/kinds/width.py").write_text(KIND)
    columns = package / "_model/columns.py"
    columns.write_text(columns.read_text().replace('Column("device",', COLUMN + 'Column("device",'))
    path = os.pathsep.join([str(tmp_path / "copy"), *sys.path])
    command, environment = [sys.executable, "-c", SCRIPT], os.environ | {"PYTHONPATH": path}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[:2] == ["128 < 64.0", "ok ok  No width."], done.stderr
    assert "Wide" in done.stdout


def test_job_that_only_checks_judges_each_variant_and_times_none(run_cell):
    controller = controller_of(run_cell(cell("-a n=64", SCALE + elementwise("bad", "y[i] = 0"), SCALE_SETUP)))
    [device] = controller.measurements.details.devices
    job = controller.definition.job(controller.measurements.revision, [{"n": 5}], [])
    result = Recovery(replace(job, purpose=Check(["usual"])), device, StopFlag()).measure(Task(job.id, 0))
    pool.close_job(job.id)
    found = {name: (each.judgement.check, "time_s" in each.figures) for name, each in result.variants.items()}
    assert found == {"scale": ("passed", False), "bad": ("failed", False)}
