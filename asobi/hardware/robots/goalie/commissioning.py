"""The checks that a goalie must pass. It stays limp until its joints and its IMU are proved, and then only stands.

What the `rig` and `replay` commands do for the goalie.

For the emulated `rig` commands: a robot with known errors, and somebody who moves it and shows it things.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from itertools import cycle
from math import acos, cos, degrees, radians, sin
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError, unknown
from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.motion_table import no_shot
from asobi.envs.goalie.task import DecisionTask
from asobi.envs.task import Image
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.checks import STOP_KEY, Check, Plan, Results, Station
from asobi.hardware.commissioning.inspection import Connectors, Finding, require_addresses, try_devices
from asobi.hardware.commissioning.joint_checks import HandMove, changes_between, check_moved, check_zero
from asobi.hardware.commissioning.lens_calibration import INTERVAL, Pattern, calibrate_lens, lens_settings, show_it
from asobi.hardware.commissioning.readings import reading
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.commissioning.workbench import Calibration, Workbench
from asobi.hardware.devices.dynamixel import Humanoid
from asobi.hardware.devices.dynamixel.opencr import vertical
from asobi.hardware.devices.interface import Frame
from asobi.hardware.robots.goalie import calibration
from asobi.hardware.robots.goalie.calibration import AT_REST, CALIPERS, check_spot, direction_to, locate_ball
from asobi.hardware.robots.goalie.emulation import Emulation
from asobi.hardware.robots.goalie.robot import STAND_IT_UP, GoalieRobot, connectors
from asobi.hardware.robots.goalie.subsystems import check_battery
from asobi.hardware.safety.limits import Limits
from asobi.perception.camera.boards import CHESS_CORNERS, find_chessboard
from asobi.perception.camera.lens import rays
from asobi.perception.football.detector import find_ball
from asobi.physics.humanoid import JOINTS, ROLES
from asobi.rigs.goalie import GoalieRig

# All assumed.
MOVE = radians(25)  # of each joint, by hand
LEAN = radians(20)
OFFSET_TOLERANCE = radians(5)
SPOTS = (1.5 + 0j, 1.0 + 0.45j)  # m from the mark. The second shows a camera that is rolled, or too far forward.
SPOT_TOLERANCE = 0.1  # m on the floor, which is about a degree of an OP3's pitch
SIGHT_TOLERANCE = radians(2)  # between the lines of sight to the spot and to where the ball is seen

LAY_IT_DOWN = "Lay the limp robot on its back, with its limbs straight."
LEANS = {
    "pitch": f"Hold the limp robot still, and leaning forwards by about {degrees(LEAN):.0f}°.",
    "roll": f"Hold the limp robot still, and leaning to its own right by about {degrees(LEAN):.0f}°.",
}

# In the positive direction of each role. See `physics.humanoid.LIMB_AXES`.
_MOVES = {
    "shoulder_pitch": "Swing its {side} arm forwards at the shoulder",
    "shoulder_roll": "Swing its {side} arm outwards at the shoulder",
    "elbow": "Bend its {side} elbow, so that the forearm goes outwards or forwards,",
    "hip_yaw": "Twist its {side} leg at the hip, so that the toes turn outwards,",
    "hip_roll": "Swing its {side} leg outwards at the hip",
    "hip_pitch": "Swing its {side} thigh forwards at the hip",
    "knee": "Bend its {side} knee",
    "ankle_pitch": "Lift the toes of its {side} foot",
    "ankle_roll": "Lift the outer edge of its {side} foot",
    "head_pan": "Turn its head to its own left",
    "head_tilt": "Tilt its head up",
}


def ask_to_move(role: str) -> str:
    side, _, part = role.partition("_")
    words = _MOVES[role if role in _MOVES else part].format(side=side)
    return f"{words} by about {degrees(MOVE):.0f}°, with no other joint moving, and hold it there."


def ask_for_ball(spot: complex) -> str:
    aside = f"{1000 * spot.imag:.0f} mm to its left" if spot.imag else "straight ahead"
    return (
        f"Put the ball {1000 * spot.real:.0f} mm out from the robot and {aside}. The robot must be square on its mark."
    )


def _check_joint(role: str, station: Station[GoalieRig]) -> str:
    roles = list(station.rig.joints.present)
    signs = Body(station.rig).signs  # from each role's direction to the URDF's
    moves = [HandMove(f"joints.{one}", ask_to_move(one), signs[ROLES.index(one)] * MOVE) for one in roles]
    index = roles.index(role)
    if index == 0:
        station.operator.confirm(LAY_IT_DOWN)
    with reading(station.devices["bus"](), station.clock) as joints:
        before = joints.take()
        station.operator.confirm(moves[index].request)
        check_moved(moves, index, changes_between(before, joints.take()), proved=range(index))
    return "its servo has the right id and sign"


def _check_offsets(station: Station[GoalieRig]) -> str:
    with reading(station.devices["bus"](), station.clock) as joints:
        station.operator.confirm(AT_REST)
        states = joints.take()
    present = station.rig.joints.present
    errors = {role: state.angle - radians(present[role].rest) for role, state in zip(present, states, strict=True)}
    worst = max(errors, key=lambda role: abs(errors[role]))
    try:
        check_zero(f"joints.{worst}", errors[worst], OFFSET_TOLERANCE)
    except AsobiError as error:
        raise AsobiError(f"{error}, or run: asobi rig calibrate RIG offsets") from error
    return f"every joint reads within {abs(degrees(errors[worst])):.1f}° of its rest pose"


def _check_imu(station: Station[GoalieRig]) -> str:
    with closing(station.devices["bus"]()) as bus:
        for angle, request in LEANS.items():
            station.operator.confirm(request)
            bus.check_tilt()
            if (lean := getattr(bus.trunk, angle)) < LEAN / 2:
                raise AsobiError(f"it gives a {angle} of {degrees(lean):z.0f}°; check bus.tilt_signs and its mounting")
    return "its roll and pitch have the right signs"


def _check_camera(station: Station[GoalieRig]) -> str:
    rig = station.rig
    radius = station.operator.measure(CALIPERS) / 2000
    check_spot(SPOTS[0].real, radius)
    rehearsal = DecisionTask(1, {"rig": rig}).rehearsal
    worst = 0.0
    with closing(GoalieRobot(rig, rehearsal, station.devices, station.clock, station.operator)) as robot:
        for spot in SPOTS:
            robot.get_ready()
            robot.take_guard(ask_for_ball(spot))
            seen, _ = locate_ball(robot, rig.camera.lens, radius)
            sighted, true = (direction_to(place, radius, robot.gaze.camera()) for place in (seen, spot))
            if abs(seen - spot) > SPOT_TOLERANCE or sighted @ true < cos(SIGHT_TOLERANCE):
                raise AsobiError(
                    f"it sees the ball {seen.real:.2f} m out and {seen.imag:z.2f} m to the left; correct camera.link, "
                    "camera.position and camera.turned, or run: asobi rig calibrate RIG camera"
                )
            worst = max(worst, abs(seen - spot))
    return f"it sees a ball within {1000 * worst:.0f} mm of where it lies"


def checks_before_standing(rig: GoalieRig) -> list[Check]:
    """Those that a goalie must pass before any joint has torque."""
    checks = [STOP_KEY]
    for role in rig.joints.present:
        settings = (f"joints.{role}.{name}" for name in ("name", "id", "sign", "rest"))
        checks.append(Check(role, ("bus.port", "urdf", *settings), partial(_check_joint, role)))
    checks.append(Check("offsets", ("bus.port", "joints"), _check_offsets))
    checks.append(Check("IMU", ("bus.port", "bus.tilt_signs"), _check_imu))
    return checks


def _checks(rig: GoalieRig) -> list[Check]:
    return [*checks_before_standing(rig), Check("camera", ("camera", "urdf", "joints"), _check_camera)]


PLAN = Plan(_checks, lambda rig, results: Limits())


SPOT = 1.5  # m out from the goal line, for the ball
# By how much the emulated robot differs from its rig.
OFFSET_ERRORS = (2.0, -3.0, 1.0)  # degrees, for one joint after another
FOCAL_ERROR, CENTRE_ERROR, K1_ERROR = 1.03, (4.0, -3.0), 0.05  # a factor, pixels, and k1
AIM_ERROR = (0.0, 1.2, -0.8)  # degrees of roll, pitch and yaw

_SQUARE = 32  # pixels in the board's own picture
_FILLS, _TILT, _STRAY = 0.5, 0.5, 0.4  # of the view's height; rad; of the way from the middle to the edge


def miscalibrated(rig: GoalieRig, part: str) -> GoalieRig:
    camera = rig.camera
    joints = zip(rig.joints.present.items(), cycle(OFFSET_ERRORS))
    errors: dict[str, Any] = {"joints": {role: {"offset": joint.offset + error} for (role, joint), error in joints}}
    if part == "camera":
        lens = {
            "focal_length": np.multiply(camera.focal_length, FOCAL_ERROR),
            "centre": np.add(camera.centre, CENTRE_ERROR),
            "distortion": np.add(camera.distortion, (K1_ERROR, 0, 0, 0, 0)),
            "turned": np.add(camera.turned, AIM_ERROR),
        }
        errors = {"camera": {name: values.tolist() for name, values in lens.items()}}
    return GoalieRig.check(merged(rig.model_dump(), errors))


def place_ball(emulation: Emulation, spot: complex) -> None:
    scenarios = no_shot(emulation.rig, 1)
    scenarios["shot"]["start"] = spot
    emulation.stage(scenarios, Key.zeros(1)[0])
    emulation.watch()


def operator_script(emulation: Emulation, ball_radius: float) -> Script:
    """For commissioning. Each joint is moved by its role, as a person does who knows nothing of ids and signs."""

    def move(role: str) -> None:
        with emulation.paused():
            emulation.puppet.state["angles"][ROLES.index(role)] += MOVE

    def lean(axis: str) -> None:
        with emulation.paused():
            turn = Rotation.from_euler(axis, LEAN)
            emulation.puppet.state["trunk"]["turn"] = turn.as_quat(scalar_first=True)

    def hold_straight() -> None:
        emulation.stand_up(np.zeros(JOINTS))
        with emulation.paused():
            emulation.puppet.state["trunk"]["turn"] = (1, 0, 0, 0)

    return {
        **{ask_to_move(role): partial(move, role) for role in ROLES},
        **{ask_for_ball(spot): partial(place_ball, emulation, spot) for spot in SPOTS},
        LAY_IT_DOWN: hold_straight,
        AT_REST: hold_straight,
        LEANS["pitch"]: partial(lean, "y"),
        LEANS["roll"]: partial(lean, "x"),
        CALIPERS: lambda: 2000 * ball_radius,
        STAND_IT_UP: emulation.stand_up,
    }


def wave_board(emulation: Emulation) -> None:
    lens = emulation.puppet.scene.body.rig.camera.lens
    squares = np.add(CHESS_CORNERS, 1)
    directions = rays(np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1), lens)
    chequers = np.pad(np.indices(squares[::-1].tolist()).sum(axis=0) % 2, 1, constant_values=1)
    board = cv2.blur((30 + 200 * chequers).astype(np.uint8).repeat(_SQUARE, 0).repeat(_SQUARE, 1), (5, 5))
    away = squares[1] * lens.fy / (_FILLS * lens.height)  # in squares

    @lru_cache(maxsize=1)
    def picture(pose: int) -> Image:
        stray = _STRAY * lens.width / lens.fx * cos(pose) / 2, _STRAY * lens.height / lens.fy * sin(pose) / 2
        turn = Rotation.from_rotvec((0, _TILT * sin(2.4 * pose), _TILT * cos(2.4 * pose))).as_matrix()
        eye = -away * np.array([1, *stray]) @ turn
        (depth, *across) = np.moveaxis(directions @ turn, -1, 0)
        column, row = (
            (size / 2 - _SQUARE * (start - eye[0] * way / depth)).astype(np.float32)
            for size, start, way in zip(board.shape[::-1], eye[1:], across, strict=True)
        )
        grey = cv2.remap(board, column, row, cv2.INTER_LINEAR, borderValue=(128,))
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)

    emulation.shows = lambda time: picture(int(time / INTERVAL))


REPLAYER = "asobi.hardware.robots.goalie.recording:GoalieReplayer"
PARTS = {"offsets": ("bus",), "camera": ("bus", "camera")}
"""The devices that each calibration needs."""
CHESSBOARD = Pattern("chessboard of 10 x 7 squares", 12, find_chessboard)
RULER = "How many millimetres is the ball's centre from the goal line? 1500 is good."


def _task(rig: GoalieRig) -> DecisionTask:
    """Making it checks the URDF and the keyframes."""
    return DecisionTask(1, {"rig": rig})


def _devices(rig: GoalieRig, clock: Clock, emulation: Emulation | None) -> Connectors:
    return connectors(rig, clock, emulation.camera.open) if emulation else connectors(rig, clock)


def inspect(rig: GoalieRig, clock: Clock, emulation: Emulation | None = None) -> Iterator[Finding]:
    devices = _devices(rig, clock, emulation)
    buses = []

    def connect_bus() -> Humanoid:
        buses.append(bus := devices["bus"]())
        unguarded = ", some with no watchdog" * ("no watchdog" in bus.description)
        bus.description = f"{len(rig.joints.present)} servos{unguarded}, and the OpenCR at {rig.bus.baud} baud"
        return bus  # type: ignore[no-any-return]

    accounts = {"bus": lambda joints: _bus(rig, buses[0]), "camera": _camera}
    return try_devices(rig, devices | {"bus": connect_bus}, accounts, clock)


def _bus(rig: GoalieRig, bus: Humanoid) -> str:
    check_battery(bus.trunk, rig.bus)
    shown = bus.check_tilt()
    trunk = bus.trunk
    unproved = " and ".join(name for name, proved in zip(("roll", "pitch"), shown, strict=True) if not proved)
    tilt = degrees(acos(vertical(trunk.roll, trunk.pitch)[2]))
    advice = f"lean it and check again, to test the sign of its {unproved}" if unproved else "its signs are right"
    return f"battery {trunk.voltage:.1f} V; the IMU is {tilt:.0f}° from upright; {advice}"


def _camera(frame: Frame) -> str:
    ball = find_ball(frame.image)
    return f"a ball is at pixel ({ball[0]:.0f}, {ball[1]:.0f})" if ball else "no ball is in view"


def check(rig: GoalieRig, emulated: GoalieRig | None) -> list[Finding]:
    _task(rig)
    with Workbench(rig, emulation := Emulation(_task(emulated), believed=rig) if emulated else None) as bench:
        if emulation:
            place_ball(emulation, SPOT)
        return list(inspect(bench.rig, bench.clock, emulation))


@contextmanager
def open_station(rig: GoalieRig, emulated: GoalieRig | None) -> Iterator[Station[GoalieRig]]:
    if not emulated:
        require_addresses(rig, "bus", "camera")
    task = _task(rig)
    with Workbench(rig, emulation := Emulation(_task(emulated), believed=rig) if emulated else None) as bench:
        operator = bench.technician(operator_script(emulation, task.radius) if emulation else None)
        devices = _devices(bench.rig, bench.clock, emulation)
        yield Station(bench.rig, devices, bench.clock, operator, partial(inspect, bench.rig, bench.clock, emulation))


def calibrate(rig: GoalieRig, part: str, emulate: bool) -> Calibration:
    """An emulated robot has the errors in `assistant`, for the calibration to find."""
    if part not in PARTS:
        raise unknown("part", part, PARTS)
    if not emulate:
        require_addresses(rig, *PARTS[part])
    if part == "camera" and not emulate:  # for which it stands
        Results(rig).require(checks_before_standing(rig))
    task = _task(rig)
    emulation = Emulation(_task(miscalibrated(rig, part)), believed=rig) if emulate else None
    with Workbench(rig, emulation) as bench:
        operator = bench.operator()
        devices = _devices(bench.rig, bench.clock, emulation)
        if part == "offsets":
            if emulation:
                emulation.stand_up(np.zeros(len(task.rehearsal.halt)))
            return calibration.find_offsets(rig, bench.keep(devices["bus"]()), bench.clock, operator)
        if emulation:
            wave_board(emulation)
            distance = SPOT
            radius = task.radius
        else:
            distance = operator.measure(RULER) / 1000
            radius = operator.measure(calibration.CALIPERS) / 2000
        calibration.check_spot(distance, radius)
        robot = bench.keep(GoalieRobot(bench.rig, task.rehearsal, devices, bench.clock, operator))
        operator.confirm(show_it(CHESSBOARD, "the camera"))
        lens, error = calibrate_lens(CHESSBOARD, robot.look_at_rest, bench.clock, operator)
        robot.get_ready()
        if emulation:
            place_ball(emulation, distance)
        aim = calibration.find_aim(robot, lens, distance, radius)
    settings = lens_settings(lens) | {"turned": aim.turned, "pixel_error": aim.pixel_error}
    return {"rms_pixels": round(error, 3), "ball_error_before": round(aim.miss, 3)}, {"camera": settings}
