"""A real Dask scheduler and its workers, each a process, on the loopback address alone."""

import json
import os
import pickle
import socket
import subprocess
import sys

import bpy
import pytest
from support import ROOT, files, processes, scenes
from support.command import LAUNCHER, bake, check
from support.processes import dates, drafts, wait_for

from ik_addon.jobs import cluster
from ik_addon.jobs.calls import Job

pytestmark = pytest.mark.skipif(bool(bpy.app.binary_path), reason="Dask's workers need bpy as a module")
SCHEDULER = """
import asyncio, sys, distributed
async def serve():
    async with distributed.Scheduler(
        host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0", scheduler_file=sys.argv[1]
    ) as scheduler:
        await scheduler.finished()
asyncio.run(serve())
"""
WORKER = """
import asyncio, sys, distributed
async def serve():
    async with distributed.Worker(
        sys.argv[1], host="127.0.0.1", nthreads=1, dashboard=False, dashboard_address="127.0.0.1:0", local_directory="."
    ) as worker:
        await worker.finished()
asyncio.run(serve())
"""
# In each input: it says that its Blender is in the midst of a job, and holds it there until the gate opens.
WAITING = """
import os, time
open(f"{os.getpid()}.waiting", "w").close()
while not os.path.exists("gate"):
    time.sleep(0.01)
"""


class Cluster:
    """It works in a folder of its own, and only its workers can import IK Stack."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.scheduler = self.start(SCHEDULER, "scheduler.json")
        file = folder / "scheduler.json"
        self.address = json.loads(
            wait_for(lambda: file.exists() and file.read_text().endswith("}") and file.read_text())
        )["address"]

    def add_worker(self, installed=True):
        return self.start(WORKER, self.address, *[str(ROOT)] * installed)

    def wait_for_workers(self, count):
        with pytest.importorskip("distributed").Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, processes.PATIENCE)

    def start(self, code, argument, *paths):
        paths = os.pathsep.join(paths)
        command, env = [sys.executable, "-c", code, argument], os.environ | {"PYTHONPATH": paths}
        self.started.append(subprocess.Popen(command, cwd=self.folder, env=env))
        return self.started[-1]


@pytest.fixture
def dask(tmp_path_factory):
    pytest.importorskip("distributed", reason="needs Dask: pip install distributed")
    made = Cluster(tmp_path_factory.mktemp("cluster"))
    yield made
    for process in made.started:
        process.kill()
        process.wait()


def test_a_killed_worker_costs_no_clip_and_a_crash_of_blender_costs_one(dask, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    scenes.walking(1.0)
    text = bpy.data.texts.new("waiting.py")
    text.write(WAITING)
    text.use_module = True
    (tmp_path / "in").mkdir()
    for number in range(8):
        files.exported(tmp_path / "in" / f"{number}.blend")
    doomed, other = dask.add_worker(), dask.add_worker()
    dask.wait_for_workers(2)
    call = ["in", "--out=out", "--format=fbx", f"--scheduler={dask.address}", "--report=r.json", "--run-scripts"]

    def held_by(worker):
        return [each for each in processes.descendants(worker) if (tmp_path / f"{each.pid}.waiting").exists()]

    with subprocess.Popen([*LAUNCHER, *call]) as sender:
        try:
            (orphan,), (crashing,) = wait_for(lambda: held_by(doomed)), wait_for(lambda: held_by(other))
            doomed.kill()
            crashing.kill()
            wait_for(lambda: not processes.is_running(orphan))
            (tmp_path / "gate").touch()
            assert sender.wait(processes.PATIENCE) == 1
        finally:
            (tmp_path / "gate").touch()
            sender.kill()
    errors = [each["error"] for each in json.loads((tmp_path / "r.json").read_text())["inputs"] if "error" in each]
    assert len(errors) == 1
    assert "its worker ended" in errors[0]
    assert processes.descendants(other) == []
    first = dates(tmp_path / "out")
    assert (len(first), drafts(tmp_path / "out")) == (7, [])

    assert bake(*call) == 0
    assert len(dates(tmp_path / "out")) == 8
    assert first.items() < dates(tmp_path / "out").items()
    assert check("out/0.fbx", f"--scheduler={dask.address}") == 0
    assert bake("out/7.fbx", "--out=hung.fbx", f"--scheduler={dask.address}", "--timeout=0.01") == 1
    assert "took over 0.01 s" in capfd.readouterr().err


def test_a_worker_without_the_package_and_a_scheduler_that_goes_are_named(dask, tmp_path, capfd):
    worker = dask.add_worker(installed=False)
    call = ["example:stairs", "--out", tmp_path / "out.blend", "--scheduler", dask.address]
    assert bake(*call) == 1
    assert "Install it on every worker" in capfd.readouterr().err
    worker.kill()
    worker.wait()
    with subprocess.Popen([*LAUNCHER, *map(str, call)], stderr=subprocess.PIPE, text=True) as sender:
        try:
            wait_for(lambda: "Waiting for workers" in sender.stderr.readline())
            dask.scheduler.kill()
            said = sender.communicate(timeout=processes.PATIENCE)[1]
        finally:
            sender.kill()
    assert (sender.returncode, "has gone" in said, "Traceback" in said) == (1, True, False), said


def test_a_task_holds_no_code_and_a_worker_of_another_release_refuses_it(monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99.0")
    call, (resolve, name), order = pickle.loads(pickle.dumps(cluster.task("run", Job("walk.bvh"), 5.0)))
    assert {call.__module__, resolve.__module__} <= sys.stdlib_module_names  # plain pickle sends those by name
    assert "needs IK Stack 99.0" in call(resolve(name), order)["error"]


def test_a_cluster_with_no_worker_is_given_up_after_the_timeout(dask, tmp_path):
    call = ["example:stairs", "--out", tmp_path / "out.blend", "--scheduler", dask.address, "--timeout=1"]
    done = subprocess.run([*LAUNCHER, *map(str, call)], capture_output=True, text=True, timeout=30, check=False)
    assert (done.returncode, "had no worker for 1 s" in done.stderr) == (1, True)


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, capfd, monkeypatch):
    pytest.importorskip("distributed", reason="needs Dask: pip install distributed")
    monkeypatch.setattr(cluster, "PATIENCE", 1)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert bake("example:stairs", "--out", tmp_path / "out.blend", "--scheduler", address) == 1
    assert f"no Dask scheduler answers at {address}" in capfd.readouterr().err


def test_without_dask_the_error_names_the_extra(tmp_path, capfd, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert bake("example:stairs", "--out", tmp_path / "out.blend", "--scheduler", "127.0.0.1:0") == 1
    assert "pip install distributed" in capfd.readouterr().err
