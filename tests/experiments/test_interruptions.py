"""Real processes, really killed. The strategy says when: it signals once it is well under way."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note
from bdi_pomdp.trials.workers import Workload, open_workers

pytestmark = pytest.mark.usefixtures("no_report")

STRATEGY = """
import os, pathlib, time

class Slow:
    def __init__(self):
        if "MISHAP" in os.environ:
            time.sleep(0.02)
            with open("log", "a") as log:
                log.write(f"{os.getpid()}\\n")
            if len(pathlib.Path("log").read_text().split()) >= 80 and not os.path.exists("once"):
                pathlib.Path("once").touch()
                exec(os.environ["MISHAP"])

    def reconsider(self, beliefs, intention):
        return not intention.plan or intention.moves > 2
"""
RUN = ["evaluate", "--agents", "own_code:Slow", "--ticks", "900", "--noise", "0,0.1", "--json"]


def start(*flags, mishap=None, **options):
    environment = os.environ | ({"MISHAP": mishap} if mishap else {})
    command = [sys.executable, "-m", "bdi_pomdp", *RUN, "-o", "out", *flags]
    return subprocess.run(
        command,
        env=environment,
        start_new_session=True,
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )


def assert_carries_on(cli, *flags):
    resumed = cli(*RUN, *flags, "-o", "out").json
    cli(*RUN, *flags, "--jobs", 1, "-o", "unbroken")
    assert resumed["ran"] > 0 and resumed["reused"] > 0
    assert Path("out/trials.csv").read_bytes() == Path("unbroken/trials.csv").read_bytes()


@pytest.mark.parametrize(
    ("mishap", "status", "message"),
    [
        ("os.kill(os.getpgid(0), 9)", -signal.SIGKILL, ""),
        ("os.killpg(0, 2)", 130, "the same command carries on"),
        ("os.kill(os.getpid(), 9)", 2, "a worker failed"),
    ],
    ids=["kill-9", "ctrl-c", "lost-worker"],
)
def test_a_run_on_two_cores_carries_on(cli, module, mishap, status, message):
    module(STRATEGY)
    # Every worker holds the pipes, so this returns only if none is left behind.
    stopped = start("--jobs", "2", "--trials", "100", mishap=mishap)
    assert stopped.returncode == status
    assert message in stopped.stderr and "Traceback" not in stopped.stderr
    assert len(set(Path("log").read_text().split())) > 1
    assert_carries_on(cli, "--trials", 100)


def test_a_run_carries_on_after_a_full_disk(cli, module):
    module(STRATEGY)
    cli(*RUN, "--trials", 5, "-o", "out")
    room = Path("out/store.sqlite").stat().st_size + 4096
    flags = ["--trials", "400", "--jobs", "1"]
    full = start(*flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert (full.returncode, full.stderr.count("\n")) == (2, 1)
    assert "cannot write" in full.stderr
    assert_carries_on(cli, *flags)


def test_what_cannot_be_pickled_runs_on_one_core(monkeypatch):
    monkeypatch.setattr("bdi_pomdp.trials.workers._START_SECONDS", 0)
    lock = threading.Lock()
    with pytest.warns(Note, match="runs on one core"):
        frame = bp.evaluate(agents=[lambda b, i: not lock.locked()], ticks=300, trials=4, jobs=2)
    assert len(frame) == 4


def test_a_cluster_that_loses_a_worker_gives_the_same_rows(module, tmp_path):
    distributed = pytest.importorskip("distributed")
    module(STRATEGY)
    asked = {"agents": ["own_code:Slow", "compiled"], "grid": 4, "ticks": 900, "trials": 60}
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0"
    ) as cluster:
        # The workers see neither the module nor the policy cache.
        environment = os.environ | {"MISHAP": "pass", "BDI_POMDP_CACHE": str(elsewhere / "cache")}
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
        workers = {}
        for _ in range(2):
            worker = psutil.Popen(
                command, cwd=elsewhere, env=environment, stderr=subprocess.DEVNULL
            )
            workers[worker.pid] = worker

        def kill_a_busy_worker(share, status):
            if share > 0.1 and all(worker.poll() is None for worker in workers.values()):
                victim = workers[int((elsewhere / "log").read_text().split()[-1])]
                victim.kill()
                victim.wait()

        try:
            cluster.wait_for_workers(2, timeout=60)
            bp.evaluate(
                **asked,
                scheduler=cluster.scheduler_address,
                output="out",
                progress=kill_a_busy_worker,
            )
            assert sorted(worker.poll() is None for worker in workers.values()) == [False, True]
        finally:
            for worker in workers.values():
                if worker.poll() is None:
                    worker.kill()
                    worker.wait()
    bp.evaluate(**asked, jobs=1, output="unbroken")
    assert Path("out/trials.csv").read_bytes() == Path("unbroken/trials.csv").read_bytes()
    assert not (elsewhere / "cache").exists()


def test_workers_map_any_function_in_order_and_a_failure_is_one_line(monkeypatch):
    monkeypatch.setattr("bdi_pomdp.trials.workers._START_SECONDS", -1)
    before = {each.pid for each in psutil.Process().children()}
    with open_workers(2) as workers:
        for threads in (True, False):
            job = Workload(lambda item: (item, os.getpid()), "a test", releases_gil=threads)
            items, pids = zip(*workers.map(job, range(9)), strict=True)
            assert items == tuple(range(9)) and (os.getpid() in pids) == threads
            with pytest.raises(bp.InputError, match=r"^leaving failed.*SystemExit"):
                list(workers.map(Workload(sys.exit, "leaving", releases_gil=threads), [0]))
        with pytest.raises(bp.InputError, match=r"^a worker failed while running dying [^\n]*$"):
            list(workers.map(Workload(os._exit, "dying"), [1]))
    assert not any(psutil.pid_exists(pid) for pid in set(pids) - before)


def test_on_a_cluster_an_exit_and_what_cannot_be_sent_are_one_line_each():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    lock, asked = threading.Lock(), {"ticks": 300, "trials": 2}
    with distributed.LocalCluster(1, 1, processes=False, scheduler_port=0, **local) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(bp.InputError, match=r"trial \d of seed 0 failed: .*SystemExit"):
            bp.evaluate(agents=[lambda *_: sys.exit()], scheduler=address, **asked)
        with pytest.raises(bp.InputError, match="run it without a scheduler"):
            bp.evaluate(agents=[lambda *_: lock.locked()], scheduler=address, **asked)
        assert len(bp.evaluate(agents=[lambda *_: lock.locked()], jobs=1, **asked)) == 2


def test_a_scheduler_that_goes_away_is_named(cli, caplog):
    pytest.importorskip("distributed")
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--scheduler-file", "at"]
    command += ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen([*command, "--no-dashboard"], stderr=subprocess.DEVNULL) as scheduler:
        try:
            while scheduler.poll() is None and not (Path("at").exists() and Path("at").read_text()):
                time.sleep(0.1)
            address = json.loads(Path("at").read_text())["address"]
            with (
                pytest.warns(Note, match="no worker has joined"),
                pytest.raises(bp.InputError, match=f"Dask scheduler at {address} has gone away"),
            ):
                bp.evaluate(scheduler=address, progress=lambda *_: scheduler.kill())
        finally:
            scheduler.kill()
    assert not caplog.text


def test_an_unreachable_scheduler_gets_one_line(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("bdi_pomdp.trials.workers.CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = cli("evaluate", "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}", "-o", "out")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "cannot reach a Dask scheduler" in done.err
    assert not Path("out").exists()
