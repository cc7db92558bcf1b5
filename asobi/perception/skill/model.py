"""The skill model and its file, which docs/files.md describes.

The model has an HMM and a network for each kind of swing, in 2D and in 3D.
"""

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
from asobi.core.files import reserved, write_atomically
from asobi.core.privacy import shareable_command
from asobi.perception.skill.limit_speed import TIME_BINS, Regressor
from asobi.perception.skill.skeletons import Array
from asobi.perception.skill.strokes import RIGHT_ARM, SWING_KINDS, Hmm, has_swung, is_forehand, swing_kind

FORMAT = 1
SHIPPED_SKILL_MODEL = Path(__file__).with_name("skill.safetensors")

ModelKey = tuple[int, str]
"""The number of dimensions, and the kind of swing."""


class Swing(NamedTuple):
    """What the model infers from one swing."""

    forehand: bool
    limit: float  # m/s, the limit speed from this swing alone


@dataclass(frozen=True)
class SkillModel:
    strokes: dict[ModelKey, Hmm]
    networks: dict[ModelKey, Regressor]
    commands: list[str]  # the command lines that made it, in order

    def evaluate(self, body: Array) -> Swing | None:
        """Classify a right-handed body's swing, and estimate the limit speed. Return None if it did not swing."""
        if not has_swung(body):
            return None
        dimensions = body.shape[2]
        forehand = is_forehand(self.strokes[dimensions, "forehand"], self.strokes[dimensions, "backhand"], body)
        return Swing(forehand, self.networks[dimensions, swing_kind(forehand)].predict(body))


def _tensor_name(key: ModelKey, field: str) -> str:
    dimensions, kind = key
    return f"{dimensions}d.{kind}.{field}"


def write_model(path: Path, model: SkillModel) -> None:
    """Write a model to a new safetensors file."""
    parts: list[tuple[ModelKey, Hmm | Regressor]] = [*model.strokes.items(), *model.networks.items()]
    tensors = {
        _tensor_name(key, field): np.ascontiguousarray(array, np.float32)
        for key, part in parts
        for field, array in zip(part._fields, part, strict=True)
    }
    commands = list(map(shareable_command, model.commands))
    header = {"format": FORMAT, "kind": "skill", "commands": commands, "checksum": checksum(tensors)}
    with reserved(path):
        write_atomically(path, save(tensors, {"asobi": json.dumps(header)}))


def read_model(path: Path | str | None = None) -> SkillModel:
    """Read the model in a file. With no path, read the shipped model."""
    path = Path(path or SHIPPED_SKILL_MODEL)
    try:
        return _load(path)
    except AsobiError as error:
        raise AsobiError(f"{path}: {error}") from error
    except SafetensorError as error:
        raise AsobiError(f"{path}: truncated, or not a safetensors file ({error})") from error
    except OSError as error:
        raise AsobiError(f"{path}: cannot be read ({error})") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise AsobiError(f"{path}: a damaged skill model: {error!r}") from error


def _load(path: Path) -> SkillModel:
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
    for dimensions, kind in product((2, 3), SWING_KINDS):
        key = (dimensions, kind)
        model.strokes[key] = Hmm(*(arrays[_tensor_name(key, field)] for field in Hmm._fields))
        model.networks[key] = Regressor(*(arrays[_tensor_name(key, field)] for field in Regressor._fields))
        _check_parameters(dimensions, model.strokes[key], model.networks[key])
    return model


def _check_parameters(dimensions: int, hmm: Hmm, network: Regressor) -> None:
    """Raise a `ValueError` if the parameters have the wrong shapes or impossible values."""
    states = len(hmm.means)
    features = len(RIGHT_ARM) * dimensions
    units = len(network.hidden_bias)
    inputs = TIME_BINS * (2 * dimensions + 2)  # two directions and two angles in each bin
    hmm_shapes = [(states, states), (states, features), (states, features, features)]
    network_shapes = [(units, inputs), (units,), (units,), (1,)]
    arrays = (*hmm, *network)
    if [array.shape for array in arrays] != [*hmm_shapes, *network_shapes]:
        raise ValueError("its tensors have the wrong shapes")
    if not all(np.isfinite(array).all() for array in arrays) or (hmm.transitions < 0).any():
        raise ValueError("its tensors hold impossible values")
    if not np.allclose(hmm.transitions.sum(axis=1), 1, atol=1e-3):
        raise ValueError("its transitions do not add up to 1")
    np.linalg.cholesky(hmm.covariances)  # this raises unless they are positive definite
