import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from scenes import ROOT, in_new_process, rows_of

import segpipe
from segpipe.runs.inputs import folder_names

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


def table(folder="out", column="size"):
    return {row["input"]: row.get(column) for row in rows_of(f"{folder}/results.csv")}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def with_job(line):
    """Has each job start with this line."""
    start = "    def run(self, job):\n"
    Path("echo.py").write_text(
        Path("echo.py").read_text().replace(start, f"{start}        {line}\n")
    )


@pytest.mark.parametrize("second", [["--set=task.echo.times=3"], ["--seed=1"], []])
def test_other_options_on_another_input_are_refused(cli, notes, second):
    assert cli(*COMMAND, "in/a.txt", "--set=task.echo.times=2").status == 0
    write(a="redone")
    assert cli("run", "out/config.yaml", "-o", "out").status == 0
    before = contents("out")
    for name in "ab":
        assert "other options" in cli(*COMMAND, f"in/{name}.txt", *second).err
    assert contents("out") == before and table() == {"in/a.txt": "12"}


def test_more_inputs_join_the_table_and_the_config(cli, notes):
    write(b="raise")
    assert cli(*COMMAND, "-j1", "in/a.txt", "in/b.txt").status == 1 and notes()
    assert cli(*COMMAND, "in/c.txt").status == 0 and notes() == ["c 1"]
    assert table() == {"in/a.txt": "3", "in/b.txt": "", "in/c.txt": "5"}
    assert "ZeroDivisionError" in table(column="error")["in/b.txt"]
    config = yaml.safe_load(Path("out/config.yaml").read_text())
    assert config["inputs"] == ["../in/a.txt", "../in/b.txt", "../in/c.txt"]
    assert {"opencv", "imagecodecs"} < config["versions"].keys()
    for name in "ab":
        Path(f"in/{name}.txt").unlink()
    assert cli(*COMMAND).status == 0 and table() == {"in/a.txt": "3", "in/c.txt": "5"}
    assert cli("run", "out/config.yaml", "-o", "out").status == 0 and not notes()


def test_an_edited_config_does_not_pass_earlier_results_off_as_its_own(cli, notes):
    cli(*COMMAND, "in/a.txt")
    Path("c.yaml").write_text("plugins: echo.py\ntask: {echo: {times: 2}}\n")
    assert "leaves out 1 jobs" in cli(*COMMAND, "in/c.txt").out
    assert table() == {"in/c.txt": "10"} and Path("out/a/echo.out").exists()


def test_a_folder_in_use_is_refused_until_its_run_is_gone(cli, notes):
    write(a="wait")
    run = background("segpipe", *COMMAND, "in/a.txt")
    try:
        pid_of("a")
        assert "another run is using out" in cli(*COMMAND, "in/b.txt").err
    finally:
        run.kill()
    assert not run.communicate(timeout=30)[1]  # Its pipe closes only when the job has gone too.
    assert cli(*COMMAND, "in/b.txt").status == 0


@pytest.mark.parametrize("output", [[], ["-o", "deep/in/out"]])
def test_a_run_that_makes_nothing_leaves_nothing(cli, notes, output):
    write(a="raise")
    before = set(Path().rglob("*"))
    assert cli("run", "c.yaml", "in/a.txt", *output).status == 1
    assert set(Path().rglob("*")) == before


def test_runs_in_the_same_second_get_folders_of_their_own(cli, notes, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda _: "now")
    assert [segpipe.run("c.yaml", "in/a.txt").folder.name for _ in "12"] == ["c-now", "c-now-2"]


@pytest.mark.parametrize("as_program", [True, False])
@pytest.mark.parametrize(
    ("line", "how"),
    [("os._exit(0)", "EXIT(0)"), ("os.kill(os.getpid(), 11)", "SIGSEGV"), ("pass", "SIGKILL")],
)
def test_a_lone_job_that_dies_is_recorded(cli, notes, as_program, line, how):
    with_job(line)
    write(a="die")
    if as_program:
        assert in_new_process("-m", "segpipe", *COMMAND, "in/a.txt").returncode == 1
    else:
        with pytest.raises(segpipe.SegpipeError, match="its process died"):
            segpipe.run("c.yaml", "in/a.txt", "out")
    assert f"process died ({how}" in table(column="error")["in/a.txt"]


def test_ctrl_c_ends_a_lone_job_and_leaves_no_files(notes, tmp_path):
    write(a="wait")
    (scratch := tmp_path / "scratch").mkdir()
    run = background(
        "segpipe",
        *COMMAND,
        "in/a.txt",
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    os.kill(pid_of("a"), signal.SIGINT)  # A terminal sends it to both.
    run.send_signal(signal.SIGINT)
    assert run.communicate(timeout=30)[1] == "segpipe: interrupted\n" and run.returncode == 130
    assert not any(scratch.iterdir()) and not Path("out").exists()


def test_a_lone_job_reports_its_progress_and_has_every_core(notes, monkeypatch):
    from segpipe.runs.batch import Listener
    from segpipe.runs.runner import execute

    monkeypatch.delenv("SEGPIPE_THREADS", raising=False)
    with_job("job.progress(0.25); assert 'SEGPIPE_THREADS' not in os.environ")
    heard = []
    listener = Listener(progress=lambda done, jobs: heard.append(done / jobs))
    execute("c.yaml", "in/a.txt", "out", (), listener, None, None)
    assert heard == [0.25, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_the_commands_lone_job_imports_nothing_again(notes):
    finished = in_new_process("-X", "importtime", "-m", "segpipe", *COMMAND, "in/a.txt")
    assert finished.returncode == 0 and finished.stderr.count(" numba.core.caching\n") == 1


def test_workers_end_with_their_parent_where_its_id_never_changes(notes):
    with_job("os.getppid = lambda parent=os.getppid(): parent")  # As on Windows.
    write(a="wait")
    run = background("segpipe", *COMMAND, "-j1")
    pid_of("a")
    run.kill()
    assert "Traceback" not in run.communicate(timeout=30)[1]


def test_no_folder_has_the_name_of_a_windows_device():
    names = ["con", "NUL", "com1", "Lpt9.old", "aux ", "con_", "console", "com10"]
    expected = ["con_", "NUL_", "com1_", "Lpt9_.old", "aux_", "con_-2", "console", "com10"]
    assert folder_names(names) == expected


def test_a_folder_that_is_sent_with_its_inputs_runs_again(cli, notes, tmp_path, monkeypatch):
    Path("extra.dat").write_text("!")
    write(b="")
    command = *COMMAND, "-j1", "--set=task.echo.extra=extra.dat"
    assert cli(*command).status == 1 and notes() == ["a 1", "c 1"]
    for path, data in contents("out").items():
        assert path.name == "echo.py" or bytes(tmp_path) not in data, path
    (sent := tmp_path / "far" / "away").mkdir(parents=True)
    for name in "in", "out", "extra.dat", "c.yaml", "echo.py":
        Path(name).rename(sent / name)
    monkeypatch.chdir(sent)
    write(b="mended")
    assert cli("run", "out/config.yaml", "-o", "out", "-j1").status == 0 and notes() == ["b 1"]
    assert cli(*command).status == 0 and not notes()
    assert table() == {"in/a.txt": "3", "in/b.txt": "6", "in/c.txt": "5"}
    assert Path("out/b/echo.out").read_text() == "mended!"


def test_inputs_are_known_again_after_the_folder_moves_alone(cli, notes):
    assert cli(*COMMAND, "-j1").status == 0 and notes()
    Path("archive").mkdir()
    Path("out").rename("archive/out")
    write(c="another")
    assert cli("run", "c.yaml", "-o", "archive/out", "-j1").status == 0 and notes() == ["c 1"]
    results = {p.parent.name: p.read_text() for p in Path("archive/out").glob("*/echo.out")}
    assert results == {"a": "one", "b": "two", "c": "three", "c-2": "another"}


def test_a_report_names_inputs_from_elsewhere_without_their_folder(notes, tmp_path, monkeypatch):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    run = segpipe.run(tmp_path / "c.yaml", tmp_path / "in/a.txt", "out")
    assert [row["input"] for row in run.rows] == ["a.txt"]
    assert tmp_path.name not in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("config", ["c.yaml", "out/config.yaml"])
@pytest.mark.parametrize("moved", [False, True])
def test_a_folder_from_release_0_1_0_resumes(cli, tmp_path, moved, config):
    """That release ran c.yaml with --set task.length.times=2 on a and b, in /home/user/project."""
    shutil.copytree(ROOT / "tests/data/run_0.1.0", tmp_path, dirs_exist_ok=True)
    for path, data in contents("out").items() if not moved else ():
        path.write_bytes(data.replace(b"/home/user/project", bytes(tmp_path)))
    assert "other options" in cli("run", "c.yaml", "in/c.txt", "-o", "out").err
    command = "run", config, "-o", "out", "--set=task.length.times=2"
    assert "2 of 3 jobs were done" in cli(*command, "in", "-j1").out
    assert table() == {"in/a.txt": "6", "in/b.txt": "8", "in/c.txt": "10"}
    assert sorted(path.parent.name for path in Path("out").glob("*/length.txt")) == list("abc")
    assert json.loads(Path("out/.segpipe/run.json").read_text())["version"] == 2
    assert not any(bytes(tmp_path) in data for data in contents("out").values())


def test_a_pair_from_release_0_1_0_keeps_its_second_view(tmp_path):
    from segpipe.runs.folder import RunFolder

    shutil.copytree(ROOT / "tests/data/run_0.1.0/out", out := tmp_path / "out")
    pair = [f"/home/user/project/in/{name}.txt" for name in "ac"]
    (out / "config.yaml").write_text(json.dumps({"pairs": [pair]}))
    with RunFolder(out, "c", tmp_path / "c.yaml") as folder:
        assert [view.name for view in folder.views(folder.records["a"])] == ["a.txt", "c.txt"]


class Cluster:
    """A Dask scheduler on this machine, whose workers do not share the run's working folder."""

    def __init__(self, folder):
        self.folder, self.servers = folder, []
        self.start("scheduler", "--port=0")

    def start(self, *arguments, **environment):
        local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        command = "dask", *arguments, *local, "--scheduler-file=at.json"
        self.servers.append(background(*command, cwd=self.folder, env=os.environ | environment))

    def add_worker(self, **environment):
        self.start("worker", "--nthreads=1", "--no-nanny", **environment)

    def address(self, workers):
        from distributed import Client

        file = self.folder / "at.json"
        with Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, 60)
            return client.scheduler.address


@pytest.fixture
def cluster(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    yield (cluster := Cluster(elsewhere))
    for server in cluster.servers:
        server.kill()
        server.communicate()


def test_a_dask_cluster_needs_no_shared_files_and_survives_a_workers_death(notes, cluster):
    for _ in range(2):
        cluster.add_worker()
    write(b="wait")
    Path("extra.dat").write_text("!")
    address = cluster.address(workers=2)
    run = background("segpipe", *COMMAND, "--set=task.echo.extra=extra.dat", "--scheduler", address)
    victim = pid_of("b")
    for path in "echo.py", "in/b.txt":  # The job must bring its own.
        Path(path).unlink()
    os.kill(victim, signal.SIGKILL)
    Path("go").touch()
    assert not run.communicate(timeout=60)[1] and run.returncode == 0
    assert notes().count("b 1") == 2 and Path("out/b/echo.out").read_text() == "wait!"


def test_a_run_says_that_it_waits_for_workers_and_gives_each_one_thread(notes, cluster):
    with_job(
        "import cv2, threadpoolctl; "
        "pools = {pool['num_threads'] for pool in threadpoolctl.threadpool_info()}; "
        "assert pools == {cv2.getNumThreads()} == {int(os.environ['SEGPIPE_THREADS'])} == {1}"
    )
    command = "segpipe", *COMMAND, "--scheduler", cluster.address(workers=0)
    run = background(*command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONUNBUFFERED": "1"})
    assert any("has no workers; waiting" in line for line in run.stdout)
    cluster.add_worker(OPENBLAS_NUM_THREADS="2", OPENCV_FOR_THREADS_NUM="2", SEGPIPE_THREADS="2")
    assert not run.communicate(timeout=60)[1] and run.returncode == 0 and len(table()) == 3


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_lost_scheduler_is_one_line_and_the_finished_jobs_are_kept(cli, notes, cluster, stop):
    cluster.add_worker()
    write(b="wait")
    run = background("segpipe", *COMMAND, "--scheduler", cluster.address(workers=1))
    pid_of("b")
    while not any('"size"' in path.read_text() for path in Path("out/.segpipe").glob("*.job")):
        time.sleep(0.02)
    cluster.servers[0].send_signal(stop)
    err = run.communicate(timeout=60)[1]
    assert run.returncode == 1 and err.count("\n") == 1 and "lost the Dask scheduler" in err
    cluster.servers[1].kill()
    notes()
    Path("go").touch()
    assert cli(*COMMAND, "-j1").status == 0 and "a 1" not in notes() and len(table()) == 3
