"""What a robot's own motions do, measured in MuJoCo with no ball: how it stands, and what it blocks and when.

The part of the goal line that a robot blocks, by move and frame, and whether that stops a shot.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.engine import GRIP, Engine
from asobi.envs.goalie.mujoco_engine import MujocoEngine
from asobi.envs.goalie.scene import Scene, tell
from asobi.envs.goalie.state import (
    FRAME_PERIOD,
    HOLD,
    JOINT_TICKS,
    MOVES,
    RIGHT,
    SQUAT,
    TICK,
    Fall,
    Scenario,
    Shot,
    State,
)
from asobi.perception.camera.lens import to_pixel
from asobi.physics.humanoid import JOINTS, play
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.keyframes import Keyframes

FRAMES = 60  # of each motion; after the last, the robot is taken to stay as it is
CELL, CELLS = 0.01, 401  # m, and how many, along the goal line
SOLID = 0.45  # of its radius, within which the robot must come of a ball's line to stop it; fitted to MuJoCo's balls
LOW_EDGE = 0.07  # m, the radius for which that was fitted
_FAR = np.array([1000.0, 0.0, 0.0])  # m, from where rays are parallel


def blocked_by(body: Body, radius: float) -> NDArray[np.bool_]:
    """For each cell of the goal line, whether a ball that rolls straight at it is stopped."""
    ys = CELL * (np.arange(CELLS) - CELLS // 2)
    blocked = np.zeros(CELLS, np.bool_)
    low, high = np.percentile(body.corners()[:, 1], (0, 100))
    near = (ys >= low) & (ys <= high)
    below = radius - min(radius, LOW_EDGE)  # a large ball does not ride over what stops a small one
    for rise in (-0.99, -0.5, 0.0, 0.5, 0.99):
        height = radius + rise * (SOLID * radius + below * (1 - SOLID) * (rise < 0))
        met = np.zeros(CELLS)
        met[near] = body.hits(_FAR, np.column_stack(np.broadcast_arrays(0.0, ys[near], height)))
        blocked |= np.convolve(met, np.ones(2 * round(SOLID * radius * np.sqrt(1 - rise**2) / CELL) + 1), "same") > 0
    return blocked


def guarded_by(blocked: NDArray[np.bool_]) -> float:
    """Metres either side of the middle within which standing or squatting stops a ball."""
    covered = blocked[[HOLD, SQUAT], -1, CELLS // 2 :].any(axis=0)
    return CELL * (float(np.argmin(covered)) - 0.5)


@kernel
def stops(blocked: Any, move: int, shot: Shot, decided_at: float) -> bool:
    cell = round(shot.crossing / CELL) + CELLS // 2
    if not isfinite(shot.arrival) or not 0 <= cell < CELLS:
        return False
    return bool(blocked[move, min(max(round((shot.arrival - decided_at) / FRAME_PERIOD), 0), FRAMES - 1), cell])


SETTLING = 1.5  # s in which the robot sags into its halt pose
USUAL_SPOT = 2.5  # m out from the goal line, where every goalie must be able to see a ball


@dataclass(frozen=True)
class Rehearsal:
    body: Body
    keyframes: Keyframes
    ball_radius: float
    halt: Array
    """rad, the joints' goals."""
    start: Any
    """The `State` in which it stands."""
    camera: Array
    """The pose of its camera then."""
    motions: Any
    """A `Motion` for each of `MOVES`."""
    blocked: NDArray[np.bool_]
    """By move, frame since the decision, and cell."""
    falls: Any
    """A `Fall` by move and frame. Its times count from the decision."""
    states: Any
    """A `State` by move and frame."""

    def scene(self, engine: type[Engine], size: int) -> Scene:
        return Scene(
            self.body, engine(self.body, self.ball_radius, size), self.ball_radius, self.start, self.halt, size
        )


def no_shot(rig: GoalieRig, size: int) -> Any:
    """Scenarios of the nominal robot, with the ball lying far away."""
    scenarios: Any = Scenario.zeros(size)
    scenarios["shot"]["start"] = 5.0
    scenarios["shot"]["wait"] = np.inf
    scenarios["build"] = 0.0, 1.0, GRIP, round(rig.body.servo_delay / TICK), 0j
    return scenarios


def motions_of(keyframes: Keyframes, body: Body) -> Any:
    """A `Motion` for each of `MOVES`, within the joints' limits. The last is to be played mirrored."""
    roles = body.rig.joints.present
    motions = np.concatenate([keyframes.motion(one, roles) for one in ({}, keyframes.squat, *[keyframes.dive] * 2)])
    motions["frames"]["angles"] = motions["frames"]["angles"].clip(*body.limits.T)
    return motions


def perform(scene: Scene, motions: Any, moves: list[int], ticks: int) -> None:
    """Have each row go on with its move for so many ticks."""
    goals: Any = np.zeros(JOINTS)
    for _ in range(ticks):
        if (tick := scene.players["ticks"][0]) % JOINT_TICKS == 0:
            for row, move in enumerate(moves):
                tell(
                    scene.players[row],
                    scene.constants[0],
                    goals,
                    play(motions[move], tick * TICK, move == RIGHT, goals),
                )
        scene.tick()
    scene.measure_reach()


def rehearse(rig: GoalieRig, ball_radius: float) -> Rehearsal:
    """It takes a moment, so the last few are kept, for as long as the rig's files stay as they are."""
    changed = rig.urdf.stat().st_mtime_ns if rig.urdf.exists() else 0
    return _rehearse(rig, rig.read_keyframes().model_dump_json(), changed, ball_radius)


@lru_cache(maxsize=4)
def _rehearse(rig: GoalieRig, written: str, _changed: int, radius: float) -> Rehearsal:
    body = Body(rig)
    keyframes = Keyframes.model_validate_json(written)
    moves = list(range(len(MOVES)))
    motions = motions_of(keyframes, body)
    halt = motions["frames"]["angles"][0, 0]
    start = _stand(body, radius, motions, halt)
    scene = Scene(body, MujocoEngine(body, radius, len(moves)), radius, start, halt, len(moves))
    scene.reset(np.array(moves), no_shot(rig, len(moves)))
    camera = scene.pose(0).camera()
    _check_view(rig, camera, radius)
    blocked = np.zeros((len(moves), FRAMES, CELLS), np.bool_)
    falls, states = (np.zeros((len(moves), FRAMES), kind.dtype) for kind in (Fall, State))
    for frame in range(FRAMES):
        falls[:, frame] = scene.truth["fall"]
        states[:, frame] = scene.states
        blocked[:, frame] = [blocked_by(scene.pose(move), radius) for move in moves]
        perform(scene, motions, moves, round(FRAME_PERIOD / TICK))
    return Rehearsal(body, keyframes, radius, halt, start, camera, motions, blocked, falls, states)


def _check_view(rig: GoalieRig, camera: Array, radius: float) -> None:
    """Refuse a camera that does not look at the field from the halt pose. Its robot would be scored blind."""
    lens = rig.camera.lens
    pixel = to_pixel(complex(USUAL_SPOT), lens, camera, radius)
    if pixel and 0 <= pixel[0] < lens.width and 0 <= pixel[1] < lens.height:
        return
    looks_along_z = camera[0, 2] > 0.5 and not any(rig.camera.turned)
    raise AsobiError(
        f"from the halt pose, the camera cannot see a ball {USUAL_SPOT} m straight ahead; "
        + (
            f"{rig.camera.link} is an optical frame, with z forward, so set camera.turned = [90, -90, 0]"
            if looks_along_z
            else "check camera.link, camera.turned, and the head's angles in [halt]"
        )
    )


def _stand(body: Body, radius: float, motions: Any, halt: Array) -> Any:
    """Put the robot's feet on the mark, and let it take its own weight."""
    start: Any = State.zeros(1)[0]
    start["angles"][:JOINTS] = halt
    start["trunk"]["position"], start["trunk"]["turn"] = body.stance(halt)
    scene = Scene(body, MujocoEngine(body, radius, 1), radius, start, halt, 1)
    scene.reset(np.arange(1), no_shot(body.rig, 1))
    perform(scene, motions, [0], round(SETTLING / TICK))
    if scene.truth["fall"]["side"][0] or not scene.truth["fall"]["settled"][0]:
        raise AsobiError("the robot cannot stand still in its halt pose; change [halt] in the rig's keyframes")
    state: Any = scene.states.copy()[0]
    state["speeds"] = state["trunk"]["velocity"] = state["trunk"]["spin"] = 0
    return state
