"""The checks that a goalie must pass. It stays limp until its joints and its IMU are proved, and then only stands."""

from contextlib import closing
from functools import partial
from math import cos, degrees, radians

from asobi.core.errors import AsobiError
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.task import DecisionTask
from asobi.hardware.commissioning import STOP_KEY, Check, Plan, Station
from asobi.hardware.goalie.calibration import AT_REST, CALIPERS, check_spot, direction_to, locate_ball
from asobi.hardware.goalie.robot import GoalieRobot
from asobi.hardware.joint_checks import HandMove, changes_between, check_moved, check_zero
from asobi.hardware.limits import Limits
from asobi.hardware.readings import reading
from asobi.physics.humanoid import ROLES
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
