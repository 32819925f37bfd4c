import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from scenes import rows_of

import segpipe

# Each input's text says what its job does. Every start is noted in a file beside the plugin.
PLUGIN = """
import os
import time
from pathlib import Path

import segpipe


class Echo(segpipe.Task):
    name = "echo"
    suffixes = frozenset({".txt"})
    needs = ()
    times: int = 1
    extra: Path | None = None

    def run(self, job):
        text, notes = job.input.read_text(), Path(NOTES)
        with notes.open("a") as file:
            print(job.input.stem, self.times, os.getpid(), file=file)
        if text == "die":
            os.kill(os.getpid(), 9)
        while text == "wait" and not notes.with_name("go").exists():
            time.sleep(0.02)
        size = 1 // (text != "raise") * len(text) * self.times
        text += self.extra.read_text() if self.extra else ""
        return segpipe.Outcome({"echo.out": text.encode()}, [{"size": size, "file": "echo.out"}])


@segpipe.hookimpl
def segpipe_tasks():
    return [Echo]
"""
COMMAND = "run", "c.yaml", "-o", "out"


@pytest.fixture
def notes(cli, tmp_path):
    """Sets up the config, and gives a function that lists the jobs started since its last call."""
    Path("echo.py").write_text(PLUGIN.replace("NOTES", repr(str(log := tmp_path / "notes.log"))))
    Path("c.yaml").write_text("plugins: echo.py\ninputs: in\ntask: echo\n")
    Path("in").mkdir()
    write(a="one", b="two", c="three")
    log.touch()

    def started():
        lines = sorted(line.rpartition(" ")[0] for line in log.read_text().splitlines())
        log.write_text("")
        return lines

    return started


def write(**texts):
    for name, text in texts.items():
        Path("in", f"{name}.txt").write_text(text)


def pid_of(name):
    """Waits for that input's job to start."""
    for _ in range(3000):
        for line in Path("notes.log").read_text().splitlines():
            if line.startswith(name):
                return int(line.split()[2])
        time.sleep(0.02)
    raise TimeoutError(name)


def background(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", *arguments], stderr=subprocess.PIPE, text=True, **options
    )


def test_a_job_that_fails_or_dies_is_recorded_and_stops_no_other(cli, notes):
    write(a="die", b="raise")
    status, _, err = cli(*COMMAND, "-j", 1)
    died, raised, fine = rows_of("out/results.csv")
    assert status == 1 and "2 of 3 jobs failed" in err and fine["size"] == "5"
    assert "process died (SIGKILL" in died["error"]
    assert "task 'echo' failed at echo.py:24, in `size = 1 // (text" in raised["error"]
    assert "ZeroDivisionError" in raised["error"]


def test_only_what_changed_is_done_again(cli, notes):
    with Path("c.yaml").open("a") as file:
        file.write("sweep: {task.echo.times: [1, 2]}\n")
    assert cli(*COMMAND).status == 0 and len(notes()) == 6
    table = Path("out/results.csv").read_text()
    assert "6 of 6 jobs were done" in cli(*COMMAND).out and not notes()
    assert Path("out/results.csv").read_text() == table
    assert cli("run", "c.yaml", "--set=task.echo.times=7").status == 0
    assert notes() == ["a 7", "b 7", "c 7"]
    write(b="other")
    Path("out/c/times=2/echo.out").unlink()
    Path("c.yaml").write_text(Path("c.yaml").read_text().replace("[1, 2]", "[1, 2, 3]"))
    assert cli(*COMMAND).status == 0 and notes() == ["a 3", "b 1", "b 2", "b 3", "c 2", "c 3"]
    Path("echo.py").write_text(Path("echo.py").read_text() + "\n# Edited.")
    assert cli(*COMMAND).status == 0 and len(notes()) == 9
    assert Path("out/plugins/echo.py").read_text().endswith("# Edited.")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_and_leaves_no_worker(cli, notes, stop):
    write(b="wait")
    run = background(
        "segpipe",
        *COMMAND,
        "-j1",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    pid_of("b")
    while len(list(Path("out/.segpipe").glob("*.job"))) < 2 or not Path("out/a/echo.out").exists():
        time.sleep(0.02)
    time.sleep(0.3)
    run.send_signal(stop)
    # Its pipe closes only when the worker has gone too.
    assert "Traceback" not in run.communicate(timeout=30)[1] and run.returncode != 0
    notes()
    Path("go").touch()
    assert cli(*COMMAND).status == 0 and notes() == ["b 1", "c 1"]


def test_nothing_but_a_runs_own_files_is_overwritten(cli, notes):
    write(d="four")
    Path("in/d.txt").rename("later.txt")
    assert cli(*COMMAND).status == 0
    Path("other.yaml").write_text(Path("c.yaml").read_text())
    assert "another config" in cli("run", "other.yaml", "-o", "out").err
    assert "other options" in cli(*COMMAND, "--set=task.echo.times=2").err
    assert "holds a run's results" in cli("run", "c.yaml", "out/a").err
    assert "is inside out" in cli("run", "c.yaml", "out/a/echo.out", "-o", "out").err
    Path("out/later").mkdir()
    Path("out/later/echo.out").write_text("mine")
    assert "is not this run's" in cli("run", "c.yaml", "later.txt", "-o", "out").err
    assert Path("out/later/echo.out").read_text() == "mine"
    Path("a.txt").write_text("the same stem")
    assert cli("run", "c.yaml", "a.txt", "-o", "out").status == 0
    assert [Path(f"out/{n}/echo.out").read_text() for n in ("a", "a-2")] == ["one", "the same stem"]


def test_results_do_not_depend_on_the_number_of_workers(cli):
    config = {"extends": "segment", "sweep": {"solver": ["pearl", "merging"], "seed": [0, 1]}}
    one, two = (segpipe.run(config, "scene.png", f"{jobs}", jobs=jobs) for jobs in (1, 2))
    assert one.rows == two.rows and len(one.rows) == 4
    assert one._repr_png_() == two._repr_png_() and len(one.figure().axes) == 5


def test_a_dask_cluster_needs_no_shared_files_and_survives_a_workers_death(notes, tmp_path):
    from distributed import Client

    (elsewhere := tmp_path / "elsewhere").mkdir()
    common = (
        "--host=127.0.0.1",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        "--scheduler-file=at.json",
    )
    servers = [background("dask", "scheduler", "--port=0", *common, cwd=elsewhere)]
    servers += [
        background("dask", "worker", "--nthreads=1", "--no-nanny", *common, cwd=elsewhere)
        for _ in range(2)
    ]
    try:
        with Client(
            scheduler_file=elsewhere / "at.json", timeout=60, set_as_default=False
        ) as client:
            client.wait_for_workers(2, 60)
            address = client.scheduler.address
        write(b="wait")
        Path("extra.dat").write_text("!")
        run = background(
            "segpipe", *COMMAND, "--set=task.echo.extra=extra.dat", "--scheduler", address
        )
        victim = pid_of("b")
        for path in "echo.py", "in/b.txt":  # The job must bring its own.
            Path(path).unlink()
        os.kill(victim, signal.SIGKILL)
        Path("go").touch()
        assert not run.communicate(timeout=60)[1] and run.returncode == 0
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert notes().count("b 1") == 2 and Path("out/b/echo.out").read_text() == "wait!"
