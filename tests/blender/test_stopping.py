import os
import signal
import subprocess

import pytest
from support import processes
from support.command import LAUNCHER, bake, opened
from support.processes import dates, drafts, wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture
def start():
    """Starts the command as a shell does: in a group of its own, with Ctrl-C enabled."""
    pytest.importorskip("psutil", reason="needs psutil to see the workers")
    started = []

    def start(*arguments, **streams):
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(subprocess.Popen([*LAUNCHER, *map(str, arguments)], text=True, process_group=0, **streams))
        signal.signal(signal.SIGINT, before or signal.SIG_DFL)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_run_that_is_stopped_as_it_writes_leaves_nothing_behind_and_goes_on_later(tmp_path, start, name):
    number, out = getattr(signal, name), tmp_path / "out"
    call = [processes.library(tmp_path / "in", 4), "--out", out, "--format=fbx"]
    parent = start(*call)
    ledger = out / ".ik_stack_done"
    wait_for(lambda: ledger.exists() and '"clips"' in ledger.read_text() and drafts(out))
    workers = processes.descendants(parent)
    (os.killpg if name == "SIGINT" else os.kill)(parent.pid, number)  # Ctrl-C goes to the whole group
    said = parent.communicate(timeout=processes.PATIENCE)[1]
    assert parent.returncode == (-number if name == "SIGKILL" else 128 + number)
    assert "Traceback" not in said
    assert workers
    wait_for(lambda: not any(map(processes.is_running, workers)))
    assert drafts(out) == []
    done = dates(out)
    assert 0 < len(done) < 4
    assert all(len(opened(out / each).pose.bones) == 17 for each in done)

    assert bake(*call) == 0
    assert len(dates(out)) == 4
    assert dates(out)["0.fbx"] == done["0.fbx"]


def test_ctrl_c_in_the_midst_of_one_export_keeps_the_old_output(tmp_path, start):
    source, out = processes.library(tmp_path / "in", 1, seconds=20) / "0.blend", tmp_path / "out.fbx"
    out.write_text("the bake before")
    parent = start(source, "--out", out)
    wait_for(lambda: drafts(tmp_path))
    os.killpg(parent.pid, signal.SIGINT)
    assert parent.communicate(timeout=processes.PATIENCE)[1].split() == ["Stopped."]
    assert (parent.returncode, out.read_text(), drafts(tmp_path)) == (130, "the bake before", [])


def test_work_goes_on_when_no_one_reads_the_output(tmp_path, start):
    parent = start(processes.library(tmp_path / "in", 2), "--out", tmp_path / "out", stdout=subprocess.PIPE)
    parent.stdout.close()
    assert (parent.stderr.read(), parent.wait()) == ("", 0)
    processes.assert_whole_and_planted(tmp_path / "out" / "1.blend")
