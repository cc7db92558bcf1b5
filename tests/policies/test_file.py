import json

import gymnasium as gym
import numpy as np
import pytest
from safetensors.numpy import save_file
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import asobi
from asobi.core.registry import SHIPPED_POLICIES
from asobi.games import ENTRIES
from asobi.perception.skill.model import read_model, write_model
from asobi.policies.file import FORMAT, read_contents, write_contents
from tests.support import ROOT
from tests.support.helpers import python

TAG = "asobi/Tag-v0"
LEARNED = SHIPPED_POLICIES / "Tag-v0-learned.safetensors"


def edited(tmp_path, arrays=None, **fields):
    header, stored = read_contents(LEARNED)
    path = tmp_path / "edited.safetensors"
    save_file({**stored, **(arrays or {})}, path, {"asobi": json.dumps({**header.model_dump(), **fields})})
    return path


def test_every_name_loads_and_acts_on_one_observation_or_a_batch(entry):
    env = gym.make_vec(entry.id, 3)
    observations, _ = env.reset(seed=0)
    for name in ["baseline", *entry.policies]:
        policy = asobi.load_policy(name, env)
        assert isinstance(policy, asobi.Policy)
        assert policy.predict(observations, None, deterministic=True)[0] in env.action_space
        assert policy.predict(observations[0], None, deterministic=True)[0] in env.single_action_space


@pytest.mark.parametrize(
    "make",
    [
        lambda: "Tag-v0",
        lambda: gym.make_vec(TAG, 2, "sync"),
        lambda: gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(TAG, 2)),
        lambda: VecNormalize(DummyVecEnv([lambda: gym.make(TAG)])),
        lambda: VecNormalize(asobi.make_sb3_vec(TAG, 2)),
    ],
)
def test_a_policy_loads_for_any_form_of_the_environment(make):
    assert type(asobi.load_policy("baseline", make())).__name__ == "GoRound"


def test_shipped_policies_run_without_the_training_libraries():
    code = """
sys.modules.update(torch=None, stable_baselines3=None, optuna=None, matplotlib=None)
import asobi
for env_id in sys.argv[1:]:
    print(min(asobi.evaluate(env_id, name, 20).metrics["success"].mean for name in ("learned", "tuned")))
"""
    successes = zip(ENTRIES, python(code, *(entry.id for entry in ENTRIES)).stdout.split(), strict=True)
    assert [entry.name for entry, success in successes if float(success) <= 0.3] == []


def test_a_file_for_another_environment_is_refused(entry):
    env = gym.make(entry.id)
    for other in ENTRIES:
        if other is not entry:
            with pytest.raises(asobi.AsobiError, match=f"made for {other.id}, not {entry.id}"):
                asobi.load_policy(SHIPPED_POLICIES / f"{other.name}-learned.safetensors", env)


def test_a_file_for_another_layout_is_refused():
    with pytest.raises(asobi.AsobiError, match=r"layout: element 4 is players\[0\].tracked .* ranges\[0\]"):
        asobi.load_policy("learned", gym.make("asobi/TagArena-v0", observation="lidar"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": FORMAT + 1, "kind": "new"}, "newer than this asobi's"),
        ({"limits": {"max_speed": 0.5}}, "max_speed is 0.5, not 0.75"),
        ({"network": None}, "damaged header"),
        ({"kind": "controller", "controller": {"name": "os:system", "parameters": {}}}, "unknown controller"),
        ({"arrays": {"layers.1.bias": np.zeros(3, np.float32)}}, "do not lead from"),
        ({"arrays": {"layers.0.bias": np.array([np.nan])}}, "layers.0.bias is not finite"),
    ],
)
def test_an_unusable_file_is_refused_by_name(tmp_path, changes, cause):
    with pytest.raises(asobi.AsobiError, match=f"edited.safetensors: .*{cause}"):
        asobi.load_policy(edited(tmp_path, **changes), TAG)


def test_a_policy_for_a_robot_with_any_other_limit_is_refused_with_it_named(entry, tmp_path):
    env = gym.make(entry.id)
    (header, arrays) = read_contents(SHIPPED_POLICIES / f"{entry.name}-learned.safetensors")
    assert header.limits or entry.name in ("DarumasanJudge-v0", "PingPongRally-v0")
    for name, value in header.limits.items():
        changed = header.model_dump() | {"limits": header.limits | {name: 2 * value + 1}}
        if header.ranges:
            changed["ranges"] = header.ranges | {name: (value + 1, value + 2)}
        save_file(arrays, tmp_path / "other.safetensors", {"asobi": json.dumps(changed)})
        with pytest.raises(asobi.AsobiError, match=name):
            asobi.load_policy(tmp_path / "other.safetensors", env)


def test_a_model_that_needs_its_vec_normalize_is_not_scored_without_it():
    model = PPO("MlpPolicy", VecNormalize(asobi.make_sb3_vec(TAG, 2)))
    with pytest.raises(asobi.AsobiError, match="--vecnormalize"):
        asobi.evaluate(TAG, model, 2)


@pytest.mark.parametrize("length", [0, 5, 200, -1])
def test_a_truncated_file_is_refused_by_name(tmp_path, length):
    (tmp_path / "cut.safetensors").write_bytes(LEARNED.read_bytes()[:length])
    with pytest.raises(asobi.AsobiError, match=r"cut\.safetensors: truncated"):
        asobi.load_policy(tmp_path / "cut.safetensors", TAG)


def zeroed(source, path, start, length):
    contents = bytearray(source.read_bytes())
    contents[start : start + length] = bytes(length)
    path.write_bytes(contents)
    return path


def test_a_file_with_any_part_zeroed_is_refused_by_name(tmp_path):
    whole = tmp_path / "whole.safetensors"
    write_contents(whole, *read_contents(ROOT / "tests/frozen/files/network.safetensors"))
    asobi.load_policy(whole, env := gym.make("asobi/TagArena-v0"))
    for start in range(0, whole.stat().st_size, 8):
        with pytest.raises(asobi.AsobiError, match=r"hole\.safetensors: .*(damaged|truncated)"):
            asobi.load_policy(zeroed(whole, tmp_path / "hole.safetensors", start, 8), env)


def test_a_file_without_a_checksum_is_refused_if_its_tail_is_zeroed(entry, tmp_path):
    env = gym.make(entry.id)
    first_release = tmp_path / "whole.safetensors"
    header, arrays = read_contents(SHIPPED_POLICIES / f"{entry.name}-learned.safetensors")
    save_file(arrays, first_release, {"asobi": header.model_dump_json()})
    asobi.load_policy(first_release, env)
    for length in (1, 4, 7, 512, 4096):
        damaged = zeroed(first_release, tmp_path / "tail.safetensors", first_release.stat().st_size - length, length)
        with pytest.raises(asobi.AsobiError, match=r"tail\.safetensors: damaged"):
            asobi.load_policy(damaged, env)


def test_a_pruned_network_without_a_checksum_is_not_taken_for_a_damaged_one(tmp_path):
    weights = read_contents(LEARNED)[1]["layers.2.weight"].copy()
    weights[:, 1::2] = 0
    policy = asobi.load_policy(edited(tmp_path, {"layers.2.weight": weights}), TAG)
    assert np.array_equal(policy.arrays["layers.2.weight"], weights)


def test_a_skill_model_with_a_zeroed_part_is_refused_by_name(tmp_path):
    old = ROOT / "tests/frozen/files/skill.safetensors"
    new = tmp_path / "new.safetensors"
    write_model(new, read_model(old))
    read_model(new)
    for source, from_the_end in ((old, 16), (new, 16), (new, 160)):
        with pytest.raises(asobi.AsobiError, match=r"hole\.safetensors: .*damaged"):
            read_model(zeroed(source, tmp_path / "hole.safetensors", source.stat().st_size - from_the_end, 16))


def test_somebody_elses_weights_are_refused(tmp_path):
    save_file({"weight": np.zeros(2)}, tmp_path / "other.safetensors")
    with pytest.raises(asobi.AsobiError, match="not an asobi policy"):
        asobi.load_policy(tmp_path / "other.safetensors", TAG)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("go_round", "did you mean 'go-round'"),
        ("runs/none.safetensors", "no policy file"),
        ("no_such_module:make", "cannot import"),
        ("builtins:str", "no predict method"),
    ],
)
def test_a_wrong_name_is_explained(name, cause):
    with pytest.raises(asobi.AsobiError, match=cause):
        asobi.load_policy(name, TAG)
