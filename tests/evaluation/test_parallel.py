import json
import os
import signal
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from asobi import AsobiError
from asobi.core.registry import SHIPPED_POLICIES
from asobi.core.seeds import check_seed
from asobi.evaluation.evaluate import evaluate_with_options
from asobi.evaluation.parallel.workers import open_workers
from asobi.policies.file import read_contents
from asobi.rigs.keyframes import DEFAULT_KEYFRAMES
from asobi.train.tuning import trials
from asobi.train.tuning.trials import Journal
from asobi.train.tuning.tune import FINALISTS, SearchSettings, tune_baseline
from tests.support import ROOT
from tests.support.helpers import TINY, python, results_by_policy, write_tracks
from tests.support.ray_cluster import HOST, free_port, kill_all_with, processes_with, wait_for
from tests.support.worker_jobs import folders_in_use, square_and_note, wait_for_others

TRIALS = 36  # two rounds and part of a third
SEARCH = ("tune", "Tag-v0", "--trials", TRIALS, "--episodes", 32, "--json")
POLICY = Path("runs/Tag-v0-tuned.safetensors")
JOURNAL = Path("runs/Tag-v0-tuned.jsonl")


@pytest.fixture(params=["local", "ray"])
def workers(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_workers(2, request.getfixturevalue("cluster").address if request.param == "ray" else None) as opened:
        yield opened


def search(folder, workers, progress=lambda *_: None):
    """`SEARCH`, without the command."""
    tune_baseline(
        "Tag-v0", folder / POLICY, {}, SearchSettings(TRIALS, 32, 0, workers, folder / JOURNAL, False, progress), None
    )
    return outcome(folder)


def outcome(folder):
    return (folder / POLICY).read_bytes(), sorted((folder / JOURNAL).read_text().splitlines())


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with open_workers(1, None) as alone:
        return search(tmp_path_factory.mktemp("search"), alone)


def start(code, folder):
    """A program in a terminal's process group of its own, and what marks it and its workers."""
    environment = os.environ | {"STARTED_IN": str(folder), "PYTHONPATH": str(ROOT)}
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{code}"
    program = subprocess.Popen([sys.executable, "-c", code], cwd=folder, env=environment, start_new_session=True)
    return program, f"STARTED_IN={folder}"


def test_by_default_there_is_a_worker_for_each_usable_core_and_a_lone_task_runs_here(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 5})
    with open_workers(None, None) as workers:
        assert (workers.count, list(workers.run_tasks(os.getpid, [()]))) == (3, [(0, os.getpid())])


def test_tasks_run_at_once_on_one_thread_each_and_print_nothing(workers, tmp_path, capfd):
    places = [place for _, place in workers.run_tasks(wait_for_others, [(name, tmp_path, 1) for name in "ab"])]
    assert len({os.getpid(), *(process for process, _, _ in places)}) == 3
    assert ([threads for _, _, threads in places], capfd.readouterr()) == (["1", "1"], ("", ""))
    with pytest.raises(AsobiError, match=r"^seed must be a whole number from 0 to \d+, not -1$"):
        list(workers.run_tasks(check_seed, [(-1,), (1,)]))
    with pytest.raises(ZeroDivisionError):
        list(workers.run_tasks(divmod, [(1, 0), (1, 1)]))


def test_a_killed_workers_task_runs_again_but_not_for_ever_and_no_other_does(workers, tmp_path, capfd):
    results = workers.run_tasks(square_and_note, [(number, tmp_path, number == 2) for number in range(4)])
    assert sorted(results) == [(0, 0), (1, 1), (2, 4), (3, 9)]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["0-0", "1-0", "2-0", "2-1", "3-0"]
    with pytest.raises(AsobiError, match="died 3 times"):
        list(workers.run_tasks(square_and_note, [(7, tmp_path, 99), (8, tmp_path)]))
    assert (len(list(tmp_path.glob("7-*"))), capfd.readouterr().out) == (3, "")


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_workers_save_their_work_and_end_when_their_owner_does(tmp_path, blow):
    code = """
from tests.support.worker_jobs import sleep_until_interrupted
from asobi.evaluation.parallel.workers import open_workers
with open_workers(2, None) as workers:
    list(workers.run_tasks(sleep_until_interrupted, [("a",), ("b",), ("c",)]))
"""
    program, mark = start(code, tmp_path)
    try:
        wait_for(lambda: len(list(tmp_path.glob("*.started"))) == 2)
        assert len(processes_with(mark)) == 3
        os.killpg(program.pid, blow)
        wait_for(lambda: not processes_with(mark))
    finally:
        kill_all_with(mark)
        program.wait()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.saved", "a.started", "b.saved", "b.started"]


def test_a_users_modules_and_files_give_the_same_results_in_a_worker(workers, tmp_path, monkeypatch, request):
    (work := tmp_path / "work/rigs").mkdir(parents=True)
    monkeypatch.chdir(work.parent)
    request.addfinalizer(lambda: [sys.modules.pop(name) for name in ("my_policy", "my_speed")])
    Path("my_speed.py").write_text("SPEED = 0.7")
    Path("my_policy.py").write_text(
        "import my_speed\nfrom tests.support import helpers\nmake = lambda env: helpers.Constant(my_speed.SPEED, 0)"
    )
    write_tracks(tmp_path / "people.csv", [(step / 10, 1, step / 20, 0) for step in range(300)])
    (work / "own.toml").write_text(DEFAULT_KEYFRAMES.read_text())
    (work / "goalie.toml").write_text('format = 1\ngame = "goalie"\n[body]\nkeyframes = "own.toml"')
    tasks = [
        ("Tag-v0", "my_policy:make", {"tracks": "../people.csv"}, 8, 0, "fast"),
        ("Goalie-v0", "jump-rule", {"rig": "rigs/goalie.toml"}, 8, 0, "fast"),
    ]
    for index, result in workers.run_tasks(evaluate_with_options, tasks):
        assert result.metrics == evaluate_with_options(*tasks[index]).metrics
    for _, (folder, source) in workers.run_tasks(folders_in_use, [("my_policy:make",)] * 2):
        assert (source, folder == Path.cwd()) == (folder, "local" in request.node.name)


def test_a_worker_finds_no_module_in_the_current_folder_that_the_user_did_not_name(workers):
    Path("unnamed.py").touch()
    assert [spec for _, spec in workers.run_tasks(find_spec, [("unnamed",)] * 2)] == [None, None]


def test_a_file_with_an_absolute_path_must_be_the_same_on_the_node(cluster, tmp_path):
    with open_workers(None, cluster.address) as workers:
        (file := tmp_path / "a").write_text("mine")
        assert list(workers.run_tasks(Path.read_text, [(file,)])) == [(0, "mine")]
        sent = file.stat()
        file.write_text("the node's")
        os.utime(file, ns=(sent.st_atime_ns, sent.st_mtime_ns))  # so that only the node notices
        with pytest.raises(AsobiError, match=f"a node lacks {file}, or its copy differs"):
            list(workers.run_tasks(Path.read_text, [(file,)]))


def test_a_wrong_address_gets_one_line(cli, tmp_path, monkeypatch):
    for address, cause in {"auto": "HOST:PORT", f"{HOST}:{free_port()}": "nothing answers"}.items():
        status, output, error = cli(*SEARCH, "--ray", address)
        assert (status, output, error.count("\n"), cause in error) == (2, "", 1, True)
    monkeypatch.setenv("RAY_AUTH_TOKEN", "any")
    with socket.create_server((HOST, 0)) as silent:  # in a new process, where Ray's C++ has no log file yet
        code = "from asobi.cli.main import main; assert main(sys.argv[1:]) == 2"
        done = python(code, *SEARCH, "--ray", f"{HOST}:{silent.getsockname()[1]}")
    assert (done.stdout, done.stderr.count("\n"), "cannot join" in done.stderr) == ("", 1, True)
    assert not any(tmp_path.iterdir())


def test_a_search_is_the_same_on_three_cores(cli, tmp_path, undisturbed):
    assert cli(*SEARCH, "--jobs", 3)[0] == 0
    assert outcome(tmp_path) == undisturbed
    assert len(undisturbed[1]) == 1 + TRIALS + 1 + FINALISTS


def test_a_search_on_ray_is_the_same_though_a_worker_and_then_a_node_are_killed(cluster, tmp_path, undisturbed):
    def kill(done, _):
        if done == 6:
            os.kill(dict(places)[cluster.head], signal.SIGKILL)
        if done == 22:
            cluster.kill_node(cluster.other)

    (meeting := tmp_path / "meeting").mkdir()
    try:
        with open_workers(None, cluster.address) as workers:
            met = workers.run_tasks(wait_for_others, [(name, meeting, 1) for name in "ab"])
            places = [(node, process) for _, (process, node, _) in met]
            assert set(dict(places)) == {cluster.head, cluster.other}
            assert search(tmp_path, workers, kill) == undisturbed
            wait_for(lambda: workers.count == 1)
    finally:
        cluster.kill_node(cluster.other)
        cluster.other = cluster.start_node()
    assert cluster.hosts_reached() == {HOST}


@pytest.mark.parametrize(
    "words", ["GoalieDive-v0 --trials 26 --episodes 1", "Tag-v0 --algo ppo --steps 100 --trials 2 --episodes 8"]
)
def test_evolution_and_a_trainers_search_are_the_same_on_ray(cluster, cli, words):
    found = []
    for place in (["--jobs", 1], ["--ray", cluster.address]):
        status, output, _ = cli("tune", *words.split(), "--json", *place)
        (journal,) = Path("runs").glob("*.jsonl")
        found.append((status, json.loads(output), sorted(journal.read_text().splitlines())))
        Path("runs").rename(f"runs-{len(found)}")
    assert found[0] == found[1]


def test_seeds_on_ray_resume_through_their_stages_and_can_be_lengthened(cli, cluster):
    where = "--seeds", 1, "--ray", cluster.address
    tiny = "--steps", 512, "--param", "envs=16", "--param", "lessons=1", "--param", "network=8"
    words = "train", "PingPongRally-v0", *tiny, *where, "--out", Path("staged").resolve()
    assert cli(*words)[0] == 0
    curve = Path("staged/seed-0/stage-1/curve.csv").read_text()
    Path("staged/seed-0/checkpoint.pt").unlink(), Path("staged/seed-0/policy.safetensors").unlink()
    assert cli(*words, "--resume")[0] == 0 and Path("staged/seed-0/stage-1/curve.csv").read_text() == curve
    assert "--init staged/seed-0/stage-1/" in read_contents(Path("staged/seed-0/policy.safetensors"))[0].command
    assert cli("train", "Tag-v0", *TINY, *where, "--out", "plain")[0] == 0
    assert cli("train", "Tag-v0", "--steps", 1024, *where, "--out", "plain", "--resume")[0] == 0
    assert read_contents(Path("plain/seed-0/policy.safetensors"))[0].training.steps == 1024
    assert "add --seeds" in cli("train", "Tag-v0", *TINY, "--out", "plain")[2]


def test_seeds_train_alike_here_and_on_ray_and_enter_the_benchmark_as_one(cli, cluster):
    ray = "--ray", cluster.address
    for folder, where in (("here", ("--jobs", 1)), ("there", ray)):
        assert cli("train", "Tag-v0", *TINY, "--seeds", 2, "--seed", 4, "--out", folder, *where)[0] == 0
    here, there, other = (
        load_file(f"{run}/policy.safetensors")["layers.0.weight"]
        for run in ("here/seed-5", "there/seed-5", "here/seed-4")
    )
    assert np.array_equal(here, there) and not np.array_equal(here, other)
    assert "already holds a run" in cli("train", "Tag-v0", *TINY, "--seeds", 2, "--seed", 4, "--out", "here")[2]
    warm = f"warm={SHIPPED_POLICIES}/Tag-v0-learned.safetensors"
    words = "bench", "Tag-v0", "--episodes", 20, "--policy", "ppo=there", "--policy", warm, "--no-clips", "--json"
    local, remote = (cli(*words, *where)[1] for where in (("--jobs", 1), ray))
    rows = results_by_policy(local)
    assert local == remote and len(rows["ppo"]["runs"]) == 2
    assert [rows[name]["within_budget"] for name in ("ppo", "warm", "tuned")] == [True, False, None]


def test_a_killed_search_resumes_to_the_same_end_and_repeats_no_trial(cli, tmp_path, undisturbed, monkeypatch):
    code = f"""
import os
from asobi.cli.main import main
from asobi.train.tuning.trials import Journal
add, added = Journal.add, []
def add_and_die(*arguments):
    added.append(add(*arguments))
    if len(added) == 20:
        os.kill(os.getpid(), signal.SIGKILL)
Journal.add = add_and_die
main({[*map(str, SEARCH), "--jobs", "2"]})
"""
    program, mark = start(code, tmp_path)
    assert program.wait() == -signal.SIGKILL
    wait_for(lambda: not processes_with(mark))
    with JOURNAL.open("a") as journal:
        journal.write('{"purpose": "tu')
    kept = JOURNAL.read_bytes()
    assert "add --resume" in cli(*SEARCH)[2]
    assert "another search, with seed=0, not 1" in cli(*SEARCH, "--resume", "--seed", 1)[2]
    assert "with options.noise=0.0, not 0.5" in cli(*SEARCH, "--resume", "--set", "noise=0.5")[2]
    assert JOURNAL.read_bytes() == kept
    played = []
    play = trials.mean_return
    monkeypatch.setattr(trials, "mean_return", lambda *task: played.append(task) or play(*task))
    assert cli(*SEARCH, "--resume", "--jobs", 1)[0] == 0
    assert (outcome(tmp_path), len(played)) == (undisturbed, TRIALS - 20 + 1 + FINALISTS)


def test_a_short_search_goes_on_to_the_end_of_a_long_one(cli, undisturbed):
    assert cli(*SEARCH, "--trials", 19, "--jobs", 1, "--resume")[0] == 0
    POLICY.unlink()
    assert cli(*SEARCH, "--jobs", 1, "--resume")[0] == 0
    assert POLICY.read_bytes() == undisturbed[0]


def test_a_blank_line_in_a_journal_is_passed_over(tmp_path):
    Journal(path := tmp_path / "search.jsonl", {}, resume=False).add({"trial": 1}, 1.5)
    path.write_text(path.read_text() + "\n")
    Journal(path, {}, resume=True).add({"trial": 2}, 2.5)
    assert [Journal(path, {}, resume=True).find({"trial": trial}) for trial in (1, 2)] == [1.5, 2.5]


def test_a_journal_that_does_not_suit_is_refused_and_kept(cli, tmp_path):
    def tracks(speed):
        write_tracks(tmp_path / "people.csv", [(step / 10, 1, speed * step / 10, 0) for step in range(300)])

    line = ("tune", "Tag-v0", "--trials", 1, "--episodes", 2, "--set", "tracks=people.csv", "--jobs", 1, "--resume")
    tracks(0.5)
    assert cli(*line)[0] == 0
    POLICY.unlink()
    whole = JOURNAL.read_text()
    for text, cause in {
        "": "not the journal",
        "my notes\n": "not the journal",
        whole.replace('"format": 1', '"format": 2'): "in format 2, newer",
        whole.replace('"return"', '"retu', 1): "line 2 of",
    }.items():
        JOURNAL.write_text(text)
        assert (cause in cli(*line)[2], JOURNAL.read_text()) == (True, text)
    JOURNAL.write_text(whole)
    tracks(0.6)
    assert "another search, with files.people.csv=" in cli(*line)[2]
