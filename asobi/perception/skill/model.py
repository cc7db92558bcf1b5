"""The skill model and its file: for each kind of swing, in 2D and in 3D, an HMM and a network. See docs/files.md."""

import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from asobi.core.checksums import check_tensors, checksum
from asobi.core.errors import AsobiError
from asobi.core.files import reserved, write_whole
from asobi.core.privacy import shareable_command
from asobi.perception.skill.limit_speed import MOMENTS, Regressor
from asobi.perception.skill.skeletons import Array
from asobi.perception.skill.strokes import ARM, KINDS, Hmm, has_swung, is_forehand

FORMAT = 1
SHIPPED = Path(__file__).with_name("skill.safetensors")

Key = tuple[int, str]
"""The number of dimensions, and the kind of swing."""


class Swing(NamedTuple):
    forehand: bool
    limit: float  # m/s, from this swing alone


@dataclass(frozen=True)
class SkillModel:
    strokes: dict[Key, Hmm]
    networks: dict[Key, Regressor]
    commands: list[str]  # that made it, in order

    def read(self, body: Array) -> Swing | None:
        """What a right-handed body's swing shows, if it made one."""
        if not has_swung(body):
            return None
        dimensions = body.shape[2]
        forehand = is_forehand(self.strokes[dimensions, "forehand"], self.strokes[dimensions, "backhand"], body)
        return Swing(forehand, self.networks[dimensions, KINDS[not forehand]].limit(body))


def write_model(path: Path, model: SkillModel) -> None:
    parts: list[tuple[Key, Hmm | Regressor]] = [*model.strokes.items(), *model.networks.items()]
    arrays = {
        f"{dimensions}d.{kind}.{name}": np.ascontiguousarray(array, np.float32)
        for (dimensions, kind), part in parts
        for name, array in zip(part._fields, part, strict=True)
    }
    commands = list(map(shareable_command, model.commands))
    header = {"format": FORMAT, "kind": "skill", "commands": commands, "checksum": checksum(arrays)}
    with reserved(path):
        write_whole(path, save(arrays, {"asobi": json.dumps(header)}))


def read_model(path: Path | str | None = None) -> SkillModel:
    """The model in a file, or the shipped one."""
    path = Path(path or SHIPPED)
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {}).get("asobi", "{}"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.get("kind") != "skill":
            raise AsobiError("a safetensors file, but not a skill model")
        if header["format"] > FORMAT:
            raise AsobiError(f"in format {header['format']}, newer than this asobi's {FORMAT}; upgrade asobi")
        if "checksum" in header:  # the first release wrote none
            check_tensors(tensors, header["checksum"])
        arrays = {name: tensor.astype(float) for name, tensor in tensors.items()}
        model = SkillModel({}, {}, list(header["commands"]))
        for key in product((2, 3), KINDS):
            prefix = "{}d.{}.".format(*key)
            model.strokes[key] = Hmm(*(arrays[prefix + name] for name in Hmm._fields))
            model.networks[key] = Regressor(*(arrays[prefix + name] for name in Regressor._fields))
            _check(key[0], model.strokes[key], model.networks[key])
    except AsobiError as error:
        raise AsobiError(f"{path}: {error}") from error
    except SafetensorError as error:
        raise AsobiError(f"{path}: truncated, or not a safetensors file ({error})") from error
    except OSError as error:
        raise AsobiError(f"{path}: cannot be read ({error})") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise AsobiError(f"{path}: a damaged skill model: {error!r}") from error
    return model


def _check(dimensions: int, hmm: Hmm, network: Regressor) -> None:
    states = len(hmm.means)
    width = len(ARM) * dimensions
    units = len(network.hidden_bias)
    shapes: list[tuple[int, ...]] = [(states, states), (states, width), (states, width, width)]
    shapes += [(units, MOMENTS * (2 * dimensions + 2)), (units,), (units,), (1,)]
    if [array.shape for array in (*hmm, *network)] != shapes:
        raise ValueError("its tensors have the wrong shapes")
    if not all(np.isfinite(array).all() for array in (*hmm, *network)) or (hmm.transitions < 0).any():
        raise ValueError("its tensors hold impossible values")
    if not np.allclose(hmm.transitions.sum(axis=1), 1, atol=1e-3):
        raise ValueError("its transitions do not add up to 1")
    np.linalg.cholesky(hmm.covariances)
