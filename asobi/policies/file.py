"""The policy file: one `.safetensors` file whose `asobi` metadata is a JSON header. See docs/files.md."""

import json
from itertools import zip_longest
from math import isclose
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError, model_validator
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from asobi.baselines.controller import Controller
from asobi.core.checksums import check_tensors, checksum
from asobi.core.errors import AsobiError, about, unknown
from asobi.core.files import write_whole
from asobi.core.policy import Policy
from asobi.core.privacy import shareable_command, shareable_options
from asobi.envs.batch import Batch
from asobi.policies.composite import Composite, parts_of
from asobi.policies.network import Architecture, Network

FORMAT = 1
POLICY_FILE = "policy.safetensors"  # in the folder of a run
_ZEROED = 2.0**-125  # a 32-bit float whose last byte is zero is smaller than this
_OTHER_FORMS = {
    ".zip": "a Stable-Baselines3 model must first be converted to a policy file, with asobi export",
    ".onnx": "asobi writes ONNX, and does not read it; give the policy file that it was exported from",
}


class Tuning(BaseModel):
    """A controller, by its name in the registry, and its parameters."""

    name: str
    parameters: dict[str, float]


class Training(BaseModel):
    """The run of `asobi train` that made a network."""

    algo: str
    seed: int
    steps: int
    """Taken so far. Those that were planned are among the `parameters`."""
    taught: bool
    """Whether it imitated another policy, or learned from the referee."""
    parameters: dict[str, Any]


class Header(BaseModel):
    format: int
    kind: Literal["network", "controller", "composite"]
    env: str
    options: dict[str, Any]
    limits: dict[str, float]
    observation: list[tuple[str, str]]
    action: list[tuple[str, str]]
    command: str
    training: Training | None = None
    network: Architecture | None = None
    controller: Tuning | None = None
    composite: dict[str, "Header"] | None = None

    @model_validator(mode="after")
    def _has_its_kind(self) -> Self:
        if getattr(self, self.kind) is None:
            raise ValueError(f"it has no {self.kind}")
        return self

    def shareable(self) -> Self:
        """This header with no device, address or absolute path, as it is written to any file."""
        parts = self.composite and {part: own.shareable() for part, own in self.composite.items()}
        options = shareable_options(self.options)
        return self.model_copy(
            update={"options": options, "command": shareable_command(self.command), "composite": parts}
        )


Contents = tuple[Header, dict[str, NDArray[Any]]]
Storable = Network | Tuning | dict[str, Contents]
"""The last is a composite: the contents of a file for each part."""


def contents_of(policy: Storable, made_in: Batch, command: str, training: Training | None = None) -> Contents:
    task = made_in.task
    arrays = {}
    kind: dict[str, Any]
    if isinstance(policy, Network):
        kind = {"kind": "network", "network": policy.architecture}
        arrays = policy.arrays
    elif isinstance(policy, Tuning):
        kind = {"kind": "controller", "controller": policy}
    else:
        kind = {"kind": "composite", "composite": {part: header for part, (header, _) in policy.items()}}
        arrays = {f"{part}.{name}": array for part, (_, own) in policy.items() for name, array in own.items()}
    header = Header(
        format=FORMAT,
        env=made_in.entry.id,
        options=task.options.model_dump(mode="json"),
        limits=dict(task.limits),
        observation=task.observation_layout.units(),
        action=task.action_layout.units(),
        command=command,
        training=training,
        **kind,
    )
    return header, arrays


def write_policy(path: Path, policy: Storable, made_in: Batch, command: str, training: Training | None = None) -> None:
    """Store a policy with the environment that it was made in, and the command that made it."""
    write_contents(path, *contents_of(policy, made_in, command, training))


def write_contents(path: Path, header: Header, arrays: dict[str, NDArray[Any]]) -> None:
    fields = header.shareable().model_dump(mode="json", exclude_none=True) | {"checksum": checksum(arrays)}
    write_whole(path, save(arrays, {"asobi": json.dumps(fields, separators=(",", ":"))}))


def read_policy(path: Path, for_use_in: Batch) -> Policy:
    """The policy in a file, once it is known to suit the environment."""
    contents = read_contents(path)
    with about(path):
        return _build(*contents, for_use_in)


def env_of(path: Path) -> str:
    """The id of the environment that a file was made for."""
    return read_contents(path)[0].env


def read_contents(path: Path) -> Contents:
    """A file's header and tensors, once they are known to be whole."""
    with about(path):
        return _read_contents(path)


def _read_contents(path: Path) -> Contents:
    if path.suffix in _OTHER_FORMS:
        raise AsobiError(_OTHER_FORMS[path.suffix])
    try:
        with safe_open(path, framework="numpy") as file:
            header, stored_checksum = _parse_header((file.metadata() or {}).get("asobi"))
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    except SafetensorError as error:
        raise AsobiError(f"truncated, or not a safetensors file ({error})") from error
    except OSError as error:
        raise AsobiError(f"cannot be read ({error})") from error
    if stored_checksum is not None:
        check_tensors(arrays, stored_checksum)
    elif arrays:
        _check_tail(*list(arrays.items())[-1])
    return header, arrays


def _check_tail(name: str, last_tensor: NDArray[Any]) -> None:
    """Refuse a file that has no checksum and ends in zeros, unless its last tensor has zeros elsewhere too.

    Training leaves no weight at exactly zero, though pruning does. A number that is zeroed in part is nearly zero.
    """
    values = last_tensor.ravel()
    is_zero = np.abs(values) < _ZEROED
    if values.size and is_zero[-1] and is_zero[is_zero.argmax() :].all():
        raise AsobiError(f"damaged: it ends in zeros, in {name}")


def _parse_header(text: str | None) -> tuple[Header, object]:
    """The header, and the checksum of the tensors, which the first release did not write."""
    if text is None:
        raise AsobiError("a safetensors file, but not an asobi policy")
    try:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise AsobiError(f"in format {fields['format']}, newer than this asobi's {FORMAT}; upgrade asobi")
        return Header.model_validate(fields), fields.get("checksum")
    except ValidationError as error:
        problem = error.errors()[0]
        raise AsobiError(f"damaged header: {'.'.join(map(str, problem['loc']))} {problem['msg']}") from error
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise AsobiError(f"damaged header: {error!r}") from error


def _check_suits(header: Header, batch: Batch) -> None:
    task = batch.task
    if header.env != batch.entry.id:
        raise AsobiError(f"made for {header.env}, not {batch.entry.id}")
    for kind, stored, layout in (
        ("observation", header.observation, task.observation_layout),
        ("action", header.action, task.action_layout),
    ):
        for index, (theirs, ours) in enumerate(zip_longest(stored, layout.units(), fillvalue=("nothing", "none"))):
            if theirs != ours:
                raise AsobiError(
                    f"made for another {kind} layout: element {index} is {theirs[0]} [{theirs[1]}] there, "
                    f"and {ours[0]} [{ours[1]}] here"
                )
    for name, limit in task.limits.items():
        if not isclose(header.limits.get(name, float("nan")), limit, rel_tol=1e-6):
            hint = "; to run it slowly, leave the rig as it is and use deploy --speed" if name == "max_speed" else ""
            raise AsobiError(f"made for a robot whose {name} is {header.limits.get(name)}, not {limit}{hint}")


def _build(header: Header, arrays: dict[str, NDArray[Any]], batch: Batch) -> Policy:
    _check_suits(header, batch)
    if header.kind == "composite" and header.composite is not None:
        models = parts_of(batch)
        parts = {}
        if set(models) != set(header.composite):
            raise AsobiError(f"it has the parts {list(header.composite)}, and {batch.entry.id} has {list(models)}")
        for part, own in header.composite.items():
            parts[part] = _build(own, share_of(arrays, part), models[part].batch)
        return Composite(batch.task, parts)
    if header.kind == "network":
        return network_of(header, arrays)
    assert header.controller, "the header has checked that it holds its kind"
    return make_controller(header.controller.name, header.controller.parameters, batch)


def share_of(arrays: dict[str, NDArray[Any]], part: str) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(f"{part}."): one for name, one in arrays.items() if name.startswith(f"{part}.")}


def network_of(header: Header, arrays: dict[str, NDArray[Any]]) -> Network:
    assert header.network, "the header has checked that it holds its kind"
    network = Network(header.network, arrays)
    network.check(len(header.observation), len(header.action))
    return network


def make_controller(name: str, parameters: dict[str, Any], batch: Batch) -> Controller:
    """One of the environment's own controllers. The name comes from the registry, so a file can import nothing."""
    if name not in batch.entry.controllers:
        raise unknown("controller", name, batch.entry.controllers)
    controller: Controller = resolve_name(batch.entry.controllers[name])(batch.task, parameters)
    return controller
