"""A second process shares the first run's compiling, and a service compiles nothing later."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from wirewren.daemon.cli import compiling_aside

# Two small kernels stand for the sensor's and the scorer's.
PROGRAM = """
import os, subprocess, sys, time
from wirewren.daemon.cli import compiling_aside as aside
from wirewren.feature_extraction.jit import cache, compiler, kernel

@kernel()
def first(number):
    return number + 1

@kernel()
def second(number):
    return number * 2

def slowly(jit, function, name, folder, with_cache=compiler._with_cache):
    if folder.name.startswith("."):
        print(sys.argv[1], "compiles", function.__name__, flush=True)
        time.sleep(1)
    return with_cache(jit, function, name, folder)

def start(part):
    started.append(subprocess.Popen([sys.executable, __file__, part]))
    return started[-1]

compiler._with_cache, aside._start, os.cpu_count, started = slowly, start, lambda: 2, []
if sys.argv[1] == "scorer":
    second(1)
    time.sleep(60)
else:
    with aside.compiling_aside("scorer"):
        first(1)
        while started and not any(cache.root().glob("*second*")):
            time.sleep(0.01)
        assert second(21) == 42
    print("children:", [child.returncode for child in started])
"""

# Whatever the traffic, a service that has started needs no other kernel, and no other form of one.
SERVICE = """
import gc, numpy as np
from support.batches import batch, demo_records, records_of
from wirewren.daemon.scorer.partition_state import PartitionState
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.settings import ProgramSettings
from wirewren.daemon.synthetic.scenarios import build
from wirewren.feature_extraction.jit.functions import Kernel

names = '''dns_tunnel icmp_tunnel tcp_beacon random_dga lateral_ssh piecewise_exfiltration
    two_way_poisoning web_path_scan web_file_theft land'''.split()
traffic = [demo_records(), *(records_of(build(name, 1)) for name in names)]
many = np.repeat(demo_records()[demo_records()["failed"] == 1][:300], 20)
many["src_ip"][:, 1] += np.arange(len(many), dtype=np.uint64) % 20 << 8  # enough for a digest
kernels = [each for each in gc.get_objects() if type(each) is Kernel]
policy = Policy(ProgramSettings(allow=[{"port": 80, "class": "dos"}]))
policy.rehearse()
before = {kernel: len(kernel.forms) for kernel in kernels}
state, alerts = PartitionState(policy), []
for records in [*traffic, many]:
    alerts += state.take(batch(records, sequence=None, interface="eth0"))
    state = PartitionState(policy, state.snapshot())
alerts += state.sensors["s"].finish()
assert len({alert.kind for alert in alerts if alert.event}) >= 8
print([kernel.__name__ for kernel in kernels if len(kernel.forms) > before[kernel]])
"""


@pytest.fixture
def run(tmp_path):
    def run(cache):
        (program := tmp_path / "program.py").write_text(PROGRAM)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        command = [sys.executable, program, "parent"]
        printed = subprocess.check_output(command, env=environment, text=True, timeout=120)
        return sorted(printed.splitlines())

    return run


def test_any_missing_kernel_starts_a_child_and_none_is_compiled_twice(run, tmp_path):
    assert run(tmp_path) == ["children: [-15]", "parent compiles first", "scorer compiles second"]
    assert run(tmp_path) == ["children: []"]


def test_without_a_cache_there_is_no_child(run, tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file") == ["children: []"]


@pytest.mark.parametrize("part", ["sensor", "scorer", "episodes"])
def test_the_child_gets_through_its_part(part):
    assert compiling_aside._start(part).wait() == 0


def test_no_attack_needs_a_kernel_that_the_rehearsal_left_out():
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.check_output([sys.executable, "-c", SERVICE], env=environment) == b"[]\n"
