"""Watching policies play: the same episodes side by side, in a window or a video."""

import errno
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from asobi.core.errors import AsobiError, unknown
from asobi.core.files import replacing, reserved
from asobi.core.policy import Policy, act
from asobi.core.privacy import shareable_names
from asobi.core.seeds import evaluation_seeds
from asobi.core.silence import no_standard_error
from asobi.envs.rendering.canvas import captioned
from asobi.envs.task import Image
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.loading import load_seeded

HOLD = 1.0  # s for which an episode's last picture stays
CODECS = {".mp4": "mp4v", ".webm": "VP90"}
_PROBE_BYTES = 2**16


class Show:
    """Iterating gives the frames of the first `episodes` that `evaluate` plays with `seed`, `fps` to the second."""

    def __init__(
        self,
        env_id: str,
        policies: Sequence[str],
        options: Mapping[str, Any],
        *,
        episodes: int,
        seed: int,
        backend: str,
    ) -> None:
        self._seeds = evaluation_seeds(seed, episodes)
        envs = [make_batch_env(env_id, 1, backend, options, "rgb_array") for _ in policies]
        titles = shareable_names(policies)
        self._players = [
            (titles[name], load_seeded(name, env, seed), env) for name, env in zip(policies, envs, strict=True)
        ]
        self.fps: float = envs[0].metadata["render_fps"]
        self.episodes_done = 0

    def __iter__(self) -> Iterator[Image]:
        for seed in self._seeds:
            panels: list[Image] = []
            for pictures in zip_longest(*(_episode(*player, seed) for player in self._players)):
                panels = [panels[index] if picture is None else picture for index, picture in enumerate(pictures)]
                yield np.hstack(panels)
            yield from [np.hstack(panels)] * round(HOLD * self.fps)
            self.episodes_done += 1


def _episode(name: str, policy: Policy, env: GameVectorEnv, seed: int) -> Iterator[Image]:
    env.reset(seed=seed)
    yield captioned(env.batch.draw(0), name)
    state = None
    first = True
    ended = False
    while not ended:
        actions, state = act(policy, env.batch.task.observations.flat.copy(), state, np.array([first]))
        _, terminated, truncated = env.advance(actions)
        first = False
        ended = terminated[0] or truncated[0]
        yield captioned(env.batch.draw(0), name)


def write_video(path: Path, frames: Iterator[Image], fps: float) -> None:
    """Write a new video of RGB `frames`, `fps` to the second."""
    if path.suffix.lower() not in CODECS:
        raise unknown("video format", path.suffix, CODECS)
    with reserved(path), replacing(path) as scratch:
        encoded = _encode(scratch, frames, fps)
        _check_room(scratch)
        if not (encoded and _is_finished(scratch)):
            raise OSError(errno.EIO, "OpenCV could not encode the video")


def _encode(path: Path, frames: Iterator[Image], fps: float) -> bool:
    """Return whether OpenCV took every frame."""
    first = next(frames)
    codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
    with no_standard_error():
        video = cv2.VideoWriter(str(path.absolute()), codec, fps, (first.shape[1], first.shape[0]))
    try:
        for frame in chain([first], frames):
            with no_standard_error():
                if not video.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)):
                    return False
    finally:
        with no_standard_error():
            video.release()
    return True


def _check_room(path: Path) -> None:
    """Raise the system's error if the file cannot grow. OpenCV gives no cause, and ignores its last writes' errors."""
    with path.open("ab") as file:
        size = file.tell()
        file.write(bytes(_PROBE_BYTES))
        file.truncate(size)


def _is_finished(path: Path) -> bool:
    """Whether a video has its length, which is written last. It has none if the disk was full for only a while."""
    with no_standard_error():
        video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        finished = video.get(cv2.CAP_PROP_FRAME_COUNT) > 0 and video.grab()
        video.release()
    return finished


def show_in_window(title: str, frames: Iterator[Image], fps: float) -> None:
    """Play in real time, until the end or until the window is closed."""
    try:
        import tkinter
    except ImportError as error:
        raise AsobiError("a window needs Python's tkinter; install it, or use --video FILE") from error
    try:
        window = tkinter.Tk()
    except tkinter.TclError as error:
        raise AsobiError(f"cannot open a window ({error}); use --video FILE") from error
    window.title(title)
    closed = tkinter.BooleanVar(window, False)
    window.protocol("WM_DELETE_WINDOW", lambda: closed.set(True))
    picture = tkinter.PhotoImage(master=window)
    tkinter.Label(window, image=picture).pack()
    due = time.monotonic()
    for frame in frames:
        picture.configure(data=cv2.imencode(".ppm", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))[1].tobytes())
        window.update()
        if closed.get():
            break
        due = max(due + 1 / fps, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))
    window.destroy()
