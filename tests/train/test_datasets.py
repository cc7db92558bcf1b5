"""`asobi collect`: Minari datasets, of policies and of recordings."""

import json
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest

import asobi
from tests.support.helpers import python

FIELDS = ("observations", "actions", "rewards", "terminations", "truncations")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    return tmp_path / "datasets"


def collected(cli, *words):
    status, output, error = cli("collect", *words, "--json")
    assert status == 0, error
    return minari.load_dataset(json.loads(output)["dataset"])


def episode_of(env, seed, choose, limit=None):
    """As a user's own loop would note it."""
    observations = [env.reset(seed=seed)[0]]
    steps = []
    state = None
    while not (steps and any(steps[-1][2:])) and len(steps) != limit:
        action, state = choose(observations[-1], state)
        observation, *outcome, _ = env.step(action)
        observations.append(observation)
        steps.append((action, *outcome))
    return dict(zip(FIELDS, [observations, *zip(*steps, strict=True)], strict=True))


def assert_same(episode, expected):
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(episode, name), expected[name], name)


def test_each_episode_plays_again_in_the_recovered_environment(cli, entry):
    dataset = collected(cli, entry.name, "baseline", "--episodes", 2, "--set", "noise=0.5")
    env = dataset.recover_environment()
    assert (dataset.total_episodes, dataset.action_space) == (2, env.action_space)
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata(range(2)), strict=True):
        assert about["seed"] >= 2**62, "beyond evaluation's seeds"
        assert_same(episode, episode_of(env, about["seed"], asobi.load_policy("baseline", env).predict))


def test_episodes_beyond_one_batch_are_all_different(cli, monkeypatch):
    monkeypatch.setattr("asobi.envs.tag.fast.FastWorld.best_batch", 3)
    datasets = [
        collected(cli, "TagArena-v0", "random", "--episodes", 7, "--seed", n, "--id", f"a-v{n}") for n in (0, 1)
    ]
    assert len({episode.observations[:5].tobytes() for dataset in datasets for episode in dataset}) == 14


def test_a_dataset_needs_no_jax_or_torch_and_opens_without_importing_asobi(tmp_path):
    Path(tmp_path / "slow.toml").write_text('format = 1\ngame = "tag"\nbase.max_speed = 0.5')
    line = "collect Tag-v0 go-round --episodes 1 --rig slow.toml --id ours/slow-v2 --out datasets"
    blocked = "sys.modules['jax'] = sys.modules['torch'] = None\n"
    python(f"{blocked}from asobi.cli.main import main; sys.exit(main({line!r}.split()))", cwd=tmp_path)
    code = "import minari; env = minari.load_dataset('ours/slow-v2').recover_environment()\n"
    assert python(f"{blocked}{code}print(env.unwrapped.batch.task.limits['max_speed'])").stdout == "0.5\n"
    assert list(minari.list_local_datasets()) == ["ours/slow-v2"]


@pytest.mark.parametrize(
    "name", ["TagArena", "DarumasanJudge", "DarumasanApproach", "Goalie", "GoalieDive", "PingPong"]
)
def test_a_recording_gives_what_the_robots_environment_returned(cli, name):
    env_id = f"asobi/{name}-v0"
    limits = (None if name in ("TagArena", "Goalie", "PingPong") else 40, 3)
    with gym.make(env_id, backend="robot", emulate=True, record="run.mcap") as env:
        policy = asobi.load_policy("baseline", env)
        expected = [episode_of(env, seed, policy.predict, limit) for seed, limit in enumerate(limits)]
    dataset = collected(cli, "run.mcap")
    for episode, own in zip(dataset, expected, strict=True):
        assert_same(episode, own | {"truncations": [*own["truncations"][:-1], not own["terminations"][-1]]})
    assert "backend" not in dataset.env_spec.kwargs and dataset.storage.metadata["asobi"]["emulate"]


def record(**options):
    with gym.make("asobi/Tag-v0", backend="robot", emulate=True, record="run.mcap", **options) as env:
        return episode_of(env, 0, lambda *_: (np.float32([1, 0]), None), 10)


def test_a_recording_that_was_cut_short_gives_its_whole_steps(cli):
    expected = record()
    path = Path("run.mcap")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    (episode,) = collected(cli, path)
    assert 0 < len(episode) < 10 and episode.truncations[-1]
    np.testing.assert_array_equal(episode.observations, expected["observations"][: len(episode) + 1])


def test_a_dry_run_is_refused(cli):
    record(dry_run=True)
    assert "dry run" in cli("collect", "run.mcap")[2]


def test_a_dataset_is_never_overwritten_or_left_half_made(cli, root, monkeypatch):
    line = ["collect", "Tag-v0", "go-round", "--episodes", 1]
    assert cli(*line)[0] == 0
    before = {path: path.read_bytes() for path in root.rglob("*.*")}
    assert "tag-go-round-v0 exists" in cli(*line, "--seed", 1)[2]
    monkeypatch.setattr("asobi.policies.simple.RandomPolicy.predict", lambda *_, **__: (np.full((1, 2), np.nan), None))
    assert "must be finite" in cli("collect", "Tag-v0", "random", "--episodes", 1)[2]
    assert {path: path.read_bytes() for path in root.rglob("*.*")} == before and len(before) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Tag-v0", "give a POLICY"),
        ("Tag-v0 random --id expert", "NAME-vN"),
        ("run.mcap --episodes 3", "leave out --episodes 3"),
        ("run.mcap", "run.mcap: No such file"),
    ],
)
def test_a_mistake_is_named(cli, line, cause):
    status, _, error = cli("collect", *line.split())
    assert (status, cause in error) == (2, True), error


def test_a_dataset_holds_each_steps_success_and_cost(cli):
    dataset = collected(cli, "TagArena-v0", "baseline", "--episodes", 12)
    env = dataset.recover_environment()
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata(range(12)), strict=True):
        env.reset(seed=about["seed"])
        infos = [env.step(action)[-1] for action in episode.actions]
        for name in ("success", "cost"):
            assert episode.infos[name].tolist() == [0, *(info[name] for info in infos)]
    assert all(any(episode.infos[name].any() for episode in dataset) for name in ("success", "cost"))


def test_a_recordings_dataset_holds_its_success_and_cost(cli):
    Path("tag.toml").write_text(cli("rig", "new", "tag")[1])
    played = json.loads(
        cli("deploy", "tag.toml", "onward", "--emulate", "--episodes", 3, "--record", "a.mcap", "--json")[1]
    )
    episodes = list(collected(cli, "a.mcap"))
    assert np.mean([episode.infos["cost"].sum() for episode in episodes]) == pytest.approx(
        played["metrics"]["cost"]["mean"]
    )
    assert np.mean([episode.infos["success"][-1] for episode in episodes]) == played["metrics"]["success"]["mean"]
    assert played["metrics"]["cost"]["mean"] > 0


@pytest.mark.parametrize(("env_id", "noise"), [("PingPong-v1", 0.15), ("Goalie-v1", 0.3)])
def test_noise_gives_episodes_of_mixed_quality_whose_stored_actions_are_those_that_were_played(cli, env_id, noise):
    clean, noisy = (collected(cli, env_id, "learned", "--episodes", 100, *flags) for flags in ((), ("--noise", noise)))
    clean_successes, successes = (sum(episode.infos["success"][-1] for episode in one) for one in (clean, noisy))
    assert 10 < successes < clean_successes - 15
    env = noisy.recover_environment()
    env.reset(seed=next(iter(noisy.storage.get_episode_metadata([0])))["seed"])
    assert [env.step(action)[1] for action in noisy[0].actions] == noisy[0].rewards.tolist()
    assert "noise must be from 0 to 2" in cli("collect", env_id, "learned", "--noise", -1)[2]


def test_pixels_are_stored_exactly(cli):
    dataset = collected(cli, "TagArena-v0", "random", "--episodes", 1, "--set", "observation=pixels")
    first, _ = dataset.recover_environment().reset(seed=next(iter(dataset.storage.get_episode_metadata([0])))["seed"])
    assert np.array_equal(dataset[0].observations[0], first)
