"""The motion table: what each of a robot's moves does, measured once in MuJoCo with no ball.

For each move and each camera frame after the decision, the table has the robot's state and the shapes that are in a
ball's way. Goalie's fast world bounces its balls off those, and so needs no physics engine.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import numpy as np
from scipy.ndimage import binary_closing

from asobi.core.errors import AsobiError
from asobi.core.records import Flags, Rows
from asobi.envs.goalie.ball_contact import Box, Obstacle, low_boxes
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.engine import FLOOR_FRICTION, Engine
from asobi.envs.goalie.mujoco_engine import MujocoEngine
from asobi.envs.goalie.scene import Scene, send_servo_goals
from asobi.envs.goalie.state import (
    FRAME_TICKS,
    HOLD,
    JOINT_TICKS,
    MOVES,
    RIGHT,
    SQUAT,
    TICK,
    Fall,
    PhysicsState,
    Scenario,
    as_rows,
)
from asobi.perception.camera.lens import Pose, to_pixel
from asobi.physics.humanoid import JOINTS, KeyframeMotion, interpolate_keyframes
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.keyframes import Keyframes

TABLE_FRAMES = 60  # for each move. After the last frame, the robot is taken to stay as it is.
CELL_WIDTH = 0.01  # m along the goal line
CELL_COUNT = 401
MIDDLE_CELL = CELL_COUNT // 2
SETTLING_TIME = 1.5  # s for the robot to sag into its halt pose under its own weight
VIEW_CHECK_DISTANCE = 2.5  # m out from the goal line, where every goalie must be able to see a ball

# A ball that only grazes the robot rolls on. To stop it, the robot must come within this share of its radius of the
# path of its centre. The share was fitted to balls in MuJoCo.
CORE_SHARE = 0.45
FITTED_BALL_RADIUS = 0.07  # m, the radius for which that was fitted
_CORE_LEVELS = (-0.99, -0.5, 0.0, 0.5, 0.99)  # heights at which the core is tested: -1 is its bottom, and 1 its top
_RAY_ORIGIN = np.array([1000.0, 0.0, 0.0])  # m, so far away that the rays are parallel
_UNUSED_BALL_DISTANCE = 5.0  # m


@dataclass(frozen=True, eq=False)
class MotionTable:
    body: Body
    keyframes: Keyframes
    ball_radius: float
    halt: Array
    """The joints' goals in the halt pose, in rad."""
    start: PhysicsState
    """The state of the robot as it stands in its halt pose."""
    camera_pose: Pose
    """The pose of its camera in that state."""
    motions: Rows[KeyframeMotion]
    """The motion of each of `MOVES`."""
    covered_half_width: float
    """The distance either side of the middle, in m, within which standing or a finished squat is in a ball's way."""
    obstacles: Rows[Obstacle]
    """What a ball can hit, indexed by move and by frame since the decision."""
    boxes: Rows[Box]
    """The boxes of all of the obstacles."""
    falls: Rows[Fall]
    """The fall so far, indexed by move and frame. Its times count from the decision."""
    states: Rows[PhysicsState]
    """The robot's state, indexed by move and frame."""

    def scene(self, engine_type: type[Engine], size: int, post_y: float = 0.0) -> Scene:
        """Make a new scene of `size` such robots. See `Engine` for `post_y`."""
        engine = engine_type(self.body, self.ball_radius, size, post_y)
        return Scene(self.body, engine, self.ball_radius, self.start, self.halt, size)


def scenarios_without_shot(rig: GoalieRig, size: int) -> Rows[Scenario]:
    """`size` scenarios of the nominal robot, in which the ball lies far away and is never kicked."""
    scenarios = Scenario.zeros(size)
    scenarios["shot"]["start"] = _UNUSED_BALL_DISTANCE
    scenarios["shot"]["wait"] = np.inf
    scenarios["randomization"]["strength"] = 1.0
    scenarios["randomization"]["floor_friction"] = FLOOR_FRICTION
    scenarios["randomization"]["delay"] = round(rig.body.servo_delay / TICK)
    return scenarios


def make_motions(keyframes: Keyframes, body: Body) -> Rows[KeyframeMotion]:
    """The motion of each of `MOVES`, clipped to the joints' limits. The dive to the right must be played mirrored."""
    roles = body.rig.joints.present
    frames_by_move = [{}, keyframes.squat, keyframes.dive, keyframes.dive]
    motions = cast(Rows[KeyframeMotion], np.concatenate([keyframes.motion(frames, roles) for frames in frames_by_move]))
    motions["frames"]["angles"] = motions["frames"]["angles"].clip(*body.limits.T)
    return motions


def play_moves(scene: Scene, motions: Rows[KeyframeMotion], moves: list[int], ticks: int) -> None:
    """Advance the scene by `ticks`, while each row plays its own one of `moves` from the start of its episode."""
    goals = as_rows(np.zeros(JOINTS))
    for _ in range(ticks):
        tick = scene.robots["ticks"][0]
        if tick % JOINT_TICKS == 0:
            for row, move in enumerate(moves):
                limp = interpolate_keyframes(motions[move], tick * TICK, move == RIGHT, goals)
                send_servo_goals(scene.robots[row], scene.constants[0], goals, limp)
        scene.tick()
    scene.measure_reach()


def motion_table_for(rig: GoalieRig, ball_radius: float) -> MotionTable:
    """The table of a rig's robot. Measuring takes a moment, so the last few are cached until the rig's files change."""
    urdf_modified = rig.urdf.stat().st_mtime_ns if rig.urdf.exists() else 0
    return _measure_table(rig, rig.read_keyframes().model_dump_json(), urdf_modified, ball_radius)


@lru_cache(maxsize=4)
def _measure_table(rig: GoalieRig, keyframes_json: str, _urdf_modified: int, ball_radius: float) -> MotionTable:
    """Play every move side by side, one in each row of a scene. `_urdf_modified` only keys the cache."""
    body = Body(rig)
    keyframes = Keyframes.model_validate_json(keyframes_json)
    moves = list(range(len(MOVES)))
    motions = make_motions(keyframes, body)
    halt = motions["frames"]["angles"][HOLD, 0]
    start = settled_state(body, halt)
    scene = Scene(body, MujocoEngine(body, ball_radius, len(moves)), ball_radius, start, halt, len(moves))
    scene.reset(np.array(moves), scenarios_without_shot(rig, len(moves)))
    camera_pose = scene.posed_body(0).camera()
    _check_camera_view(rig, camera_pose, ball_radius)

    shape = (len(moves), TABLE_FRAMES)
    obstacles = cast(Rows[Obstacle], np.zeros(shape, Obstacle.dtype))
    boxes = []
    box_count = 0
    falls = cast(Rows[Fall], np.zeros(shape, Fall.dtype))
    states = cast(Rows[PhysicsState], np.zeros(shape, PhysicsState.dtype))
    for frame in range(TABLE_FRAMES):
        falls[:, frame] = scene.truth["fall"]
        states[:, frame] = scene.states
        for move in moves:
            in_reach, low, high = low_boxes(scene.posed_body(move), ball_radius)
            obstacles[move, frame] = box_count, box_count + len(in_reach), low, high
            box_count += len(in_reach)
            boxes.append(np.asarray(in_reach))
        play_moves(scene, motions, moves, FRAME_TICKS)
    return MotionTable(
        body=body,
        keyframes=keyframes,
        ball_radius=ball_radius,
        halt=halt,
        start=start,
        camera_pose=camera_pose,
        motions=motions,
        covered_half_width=_covered_half_width(body, states[[HOLD, SQUAT], -1], ball_radius),
        obstacles=obstacles,
        boxes=cast(Rows[Box], np.concatenate(boxes)),
        falls=falls,
        states=states,
    )


def settled_state(body: Body, halt: Array) -> PhysicsState:
    """Put the robot's feet on the mark, let it take its own weight, and return its state at rest."""
    placed = PhysicsState.zeros(1)[0]
    trunk = placed["trunk"]
    placed["angles"][:JOINTS] = halt
    trunk["position"], trunk["quaternion"] = body.stand_on_mark(halt)
    scene = Scene(body, MujocoEngine(body, FITTED_BALL_RADIUS, 1), FITTED_BALL_RADIUS, placed, halt, 1)
    scene.reset(np.arange(1), scenarios_without_shot(body.rig, 1))
    scene.robots["awake"] = True
    for _ in range(round(SETTLING_TIME / TICK)):
        scene.tick()
    fall = scene.truth["fall"][0]
    if fall["side"] or not fall["settled"]:
        raise AsobiError(
            "the robot cannot stand still in its halt pose; change [halt] in the rig, or in its keyframes if it has "
            f"any. This works out a pose: asobi rig new goalie --urdf {body.rig.urdf}"
        )
    settled = scene.states.copy()
    settled["speeds"] = 0
    settled["trunk"]["velocity"] = 0
    settled["trunk"]["spin"] = 0
    return settled[0]


def _check_camera_view(rig: GoalieRig, camera_pose: Pose, ball_radius: float) -> None:
    """Refuse a camera that does not look at the field from the halt pose, since its robot would be scored blind."""
    lens = rig.camera.lens
    pixel = to_pixel(complex(VIEW_CHECK_DISTANCE), lens, camera_pose, ball_radius)
    if pixel and 0 <= pixel[0] < lens.width and 0 <= pixel[1] < lens.height:
        return
    z_points_forward = camera_pose[0, 2] > 0.5
    if z_points_forward and not any(rig.camera.turned):
        advice = f"{rig.camera.link} is an optical frame, with z forward, so set camera.turned = [90, -90, 0]"
    else:
        advice = "check camera.link, camera.turned, and the head's angles in [halt]"
    raise AsobiError(
        f"from the halt pose, the camera cannot see a ball {VIEW_CHECK_DISTANCE} m straight ahead; {advice}"
    )


def _covered_half_width(body: Body, states: Rows[PhysicsState], ball_radius: float) -> float:
    """The distance either side of the middle, in m, within which the body blocks a ball in one of `states`."""
    covered = np.zeros(CELL_COUNT, np.bool_)
    for state in states:
        body.set_state(state)
        covered |= _blocked_cells(body, ball_radius)
    # A ball cannot pass through a gap that is narrower than itself, such as that between a large robot's legs.
    covered = binary_closing(covered, np.ones(round(2 * (1 - CORE_SHARE) * ball_radius / CELL_WIDTH)))
    first_open_cell = float(np.argmin(covered[MIDDLE_CELL:]))
    return CELL_WIDTH * (first_open_cell - 0.5)


def _blocked_cells(body: Body, ball_radius: float) -> Flags:
    """For each cell of the goal line, whether the body in its current pose stops a ball that rolls straight at it.

    Rays are cast at several heights through the ball's core. Each hit is widened by the core's width at that height.
    """
    cell_ys = CELL_WIDTH * (np.arange(CELL_COUNT) - MIDDLE_CELL)
    body_ys = body.corners()[:, 1]
    within_body = (cell_ys >= body_ys.min()) & (cell_ys <= body_ys.max())
    core_radius = CORE_SHARE * ball_radius
    # A large ball does not ride over what stops a small one, so its core is stretched downwards.
    stretch = (ball_radius - min(ball_radius, FITTED_BALL_RADIUS)) * (1 - CORE_SHARE)
    blocked = np.zeros(CELL_COUNT, np.bool_)
    for level in _CORE_LEVELS:
        height = ball_radius + level * (core_radius + stretch if level < 0 else core_radius)
        targets = np.column_stack(np.broadcast_arrays(0.0, cell_ys[within_body], height))
        hits = np.zeros(CELL_COUNT)
        hits[within_body] = body.ray_hits(_RAY_ORIGIN, targets)
        half_width_cells = round(core_radius * np.sqrt(1 - level**2) / CELL_WIDTH)
        blocked |= np.convolve(hits, np.ones(2 * half_width_cells + 1), "same") > 0
    return blocked
