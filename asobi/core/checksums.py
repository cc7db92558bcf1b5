"""The checksum that policy files and skill models keep of their tensors, since safetensors has none."""

import hashlib
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from asobi.core.errors import AsobiError


def checksum(tensors: Mapping[str, NDArray[Any]]) -> str:
    """The SHA-256 of the tensors' bytes, in the order of their names."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def check_tensors(tensors: Mapping[str, NDArray[Any]], stored: object) -> None:
    """Refuse tensors that do not have the `stored` checksum."""
    if stored != checksum(tensors):
        raise AsobiError("damaged: its tensors do not match their checksum")
