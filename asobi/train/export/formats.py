"""Writing a policy in another form: as a policy file, or as ONNX."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.files import reserved, write_atomically
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.file import PolicyContents, make_contents, read_contents, read_env_id, write_contents
from asobi.policies.loading import load_contents

CHECKED_ENVS = 16  # in which a converted model is compared with the original


def export(
    policy: str, path: Path, env_id: str | None, options: Mapping[str, object], statistics: Path | None, command: str
) -> float | None:
    """Write `policy`, which is a name, a policy file or an SB3 model, to `path`.

    For an SB3 model, `statistics` is its `VecNormalize` file, and the result is the largest change in any action.
    """
    if path.suffix not in (".safetensors", ".onnx"):
        raise AsobiError(f"FILE must be a .safetensors file or an .onnx file, not {path}")
    if statistics and Path(policy).suffix != ".zip":
        raise AsobiError(f"--vecnormalize is for a Stable-Baselines3 model's .zip file, which {policy} is not")
    with reserved(path):
        difference = None
        if Path(policy).suffix == ".zip":
            contents, difference = _converted(Path(policy), statistics, env_id, options, command)
        else:
            contents = _stored(policy, env_id, options, command)
        if path.suffix == ".onnx":
            with needs_extra("onnx"):
                from asobi.train.export.onnx_graph import onnx_model
            write_atomically(path, onnx_model(policy, contents).SerializeToString())
        else:
            write_contents(path, *contents)
    return difference


def _stored(policy: str, env_id: str | None, options: Mapping[str, object], command: str) -> PolicyContents:
    if env_id is None:
        if not Path(policy).is_file():
            raise AsobiError(f"{policy} is no policy file, so say with --env which environment it is for")
        env_id = read_env_id(Path(policy))
        if not options:  # it is for the robot that it was made for, whichever that is
            return read_contents(Path(policy))
    with closing(make_batch_env(env_id, 1, "fast", options)) as env:
        return load_contents(policy, env, command)


def _converted(
    model: Path, statistics: Path | None, env_id: str | None, options: Mapping[str, object], command: str
) -> tuple[PolicyContents, float]:
    if env_id is None:
        raise AsobiError(f"{model} does not say which environment it is for, so give --env")
    with needs_extra("train"):
        from asobi.train.export.from_sb3 import convert
    with closing(make_batch_env(env_id, CHECKED_ENVS, "fast", options)) as env:
        network, difference = convert(model, statistics, env)
        return make_contents(network, env.batch, command), difference
