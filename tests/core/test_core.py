import os
import shutil
import tomllib

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from scipy import stats

from asobi.core.files import replacing_atomically
from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, normal_pair, open_stream, uniform
from asobi.core.seeds import MAX_EPISODES, evaluation_seeds, training_seed
from tests.support import ROOT
from tests.support.helpers import disk_full_at, python


def test_importing_asobi_loads_nothing_heavy():
    heavy = {"numba", "scipy", "torch", "cv2", "pydantic"}
    assert python(f"import asobi; print({heavy} & set(sys.modules))").stdout.strip() == "set()"


def test_a_read_only_install_runs_in_silence_and_caches_elsewhere(tmp_path):
    """`test_afresh.py` shows that no other environment writes there either."""
    code = "import asobi, os; assert asobi.__file__.startswith(os.getcwd()); asobi.evaluate('Tag-v0', 'learned', 1)"
    install = tmp_path / "install"
    cache = tmp_path / "cache"
    shutil.copytree(ROOT / "asobi", install / "asobi", ignore=shutil.ignore_patterns("__pycache__"))
    files = sorted(install.rglob("*"))
    settings = {"PYTHONDONTWRITEBYTECODE": "1", "XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": ""}
    try:
        for path in files:
            path.chmod(0o555)
        done = python(code, cwd=install, env=os.environ | settings)
    finally:
        for path in files:
            path.chmod(0o755)
    assert (done.stdout, done.stderr) == ("", "")
    assert sorted(install.rglob("*")) == files  # permissions do not stop root, so look
    assert list(cache.rglob("*.nbc"))


ONE_KERNEL = "from asobi.physics.geometry import ray_to_circle; print(ray_to_circle(1 + 0j, 3 + 0j, 1.0))"


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    done = python(ONE_KERNEL, env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "file/cache")})
    assert (float(done.stdout), done.stderr) == (2, "")


def test_the_cache_notices_an_edit_to_a_callee_in_another_file(tmp_path):
    shutil.copytree(ROOT / "asobi", tmp_path / "asobi", ignore=shutil.ignore_patterns("__pycache__"))
    settings = {"cwd": tmp_path, "env": {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    assert float(python(ONE_KERNEL, **settings).stdout) == 2
    assert list((tmp_path / "cache").rglob("*.nbc"))
    callee = tmp_path / "asobi/physics/geometry.py"
    callee.write_text(callee.read_text().replace("return a.real * b.real +", "return 2 * a.real * b.real +"))
    assert float(python(ONE_KERNEL, **settings).stdout) == 5


def triple(number):
    return 3 * number


def compiles_triple():
    """Whether a new kernel had to be compiled, as it would in a new process."""
    fresh = kernel(triple)
    assert fresh(2.0) == 6
    return bool(fresh.stats.cache_misses)


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("asobi.core.compile_cache._FOLDER", tmp_path)
    return tmp_path


DAMAGE = {
    "emptied": lambda contents: b"",
    "truncated": lambda contents: contents[: len(contents) // 2],
    "zeroed": lambda contents: bytes(len(contents)),
    "tail zeroed": lambda contents: contents[:-500] + bytes(500),
    "bit flipped early": lambda contents: contents[:60] + bytes([contents[60] ^ 1]) + contents[61:],
    "bit flipped late": lambda contents: contents[:1500] + bytes([contents[1500] ^ 1]) + contents[1501:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_compile_cache_heals(cache_folder, damage):
    assert compiles_triple()
    (file,) = cache_folder.iterdir()
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [compiles_triple(), compiles_triple()] == [True, False]


def test_kernels_run_when_the_caches_disk_is_full(cache_folder):
    with disk_full_at(100):
        assert compiles_triple()
    assert not any(cache_folder.iterdir())


@pytest.mark.parametrize("name", ["numba", "ray", "minari", "stable-baselines3", "tensorboard"])
def test_a_dependency_whose_internals_are_used_is_capped_at_the_tested_minor_release(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = [line for group in (project["dependencies"], *project["optional-dependencies"].values()) for line in group]
    (allowed,) = (one.specifier for one in map(Requirement, lines) if one.name == name)
    pins = (ROOT / "constraints.txt").read_text("utf-8").replace("_", "-").splitlines()
    (tested,) = (Version(pin.partition("==")[2]) for pin in pins if pin.startswith(f"{name}=="))
    assert (tested in allowed, f"{tested.major}.{tested.minor + 1}.0" in allowed) == (True, False)


def opened(seed, episode, purpose):
    stream = Stream.zeros(1)[0]
    open_stream(stream, Key.one(seed=seed, episode=episode)[0], purpose)
    return stream


def test_the_generator_is_splitmix64():
    first_output_for_zero = 0xE220A8397B1DCDAF
    assert uniform(Stream.zeros(1)[0], 0.0, 1.0) == (first_output_for_zero >> 11) / 2**53


def test_neighbouring_keys_give_unrelated_streams():
    draws = [uniform(opened(*key), 0.0, 1.0) for key in np.ndindex(20, 20, 5)]
    assert len(set(draws)) == len(draws)
    assert stats.kstest(draws, "uniform").pvalue > 0.001


def test_normal_pairs_are_standard_and_independent():
    stream = opened(0, 0, 0)
    pairs = np.array([normal_pair(stream) for _ in range(5000)])
    assert stats.kstest(np.append(pairs.real, pairs.imag), "norm").pvalue > 0.001
    assert abs(np.corrcoef(pairs.real, pairs.imag)[0, 1]) < 0.05


def test_normal_pairs_follow_box_and_muller_to_rounding_error():
    stream = opened(0, 0, 0)
    twin = opened(0, 0, 0)
    for _ in range(2000):
        radius = np.sqrt(-2 * np.log(1 - uniform(twin, 0.0, 1.0)))
        expected = radius * np.exp(1j * uniform(twin, -np.pi, np.pi))
        assert abs(normal_pair(stream) - expected) < 1e-14


def test_evaluation_shares_no_seed_with_users_trainers_or_another_evaluation():
    assert evaluation_seeds(0, 1)[0] > 2**32 + 65_536
    assert evaluation_seeds(0, MAX_EPISODES)[-1] < evaluation_seeds(1, 1)[0]
    practice = sorted(training_seed(seed, purpose) for seed in range(100) for purpose in ("train", "tune"))
    assert evaluation_seeds(2**32 - 1, MAX_EPISODES)[-1] < 2**53 < practice[0]
    assert np.diff(practice).min() > 65_536


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "policy"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing_atomically(path) as scratch:
        scratch.write_text("half of the n")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
