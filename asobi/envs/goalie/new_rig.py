"""`asobi rig new goalie --urdf FILE`: a rig for any humanoid, with a halt pose in which it stands."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from math import degrees, log, radians
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError, unknown_name_error
from asobi.core.options import merged
from asobi.envs.goalie.anatomy import Anatomy, find_anatomy
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.motion_table import FITTED_BALL_RADIUS, make_motions, motion_table_for, settled_state
from asobi.envs.goalie.rig_picture import draw_rig
from asobi.envs.goalie.state import HOLD
from asobi.envs.task import Image
from asobi.physics.humanoid import JOINT_ROLES, JOINTS, LIMBS, without_side
from asobi.physics.servo import MOTORS
from asobi.rigs.goalie import GoalieRig, Halt

# All are assumed.
KNEE_BENDS = (90, 75, 60, 45, 30)  # degrees, in the order in which they are tried. A lower robot falls sooner.
MAX_LEAN_SHIFT = 20  # degrees that the ankles may take from the hips, or give them, to balance the robot
MAX_IMBALANCE = 0.15  # of the centre of mass from the middle of the feet, as a share of their length
MAX_SAG = radians(8)  # of any joint, under the robot's own weight
SOLE_THICKNESS = 0.01  # as a share of the robot's height
MAX_KNEE_OVERSTRETCH = radians(45)  # a URDF that lets a knee bend backwards by more has only placeholders for limits
MAX_SERVO_ANGLE = 170  # degrees from its centre. A limp joint swings a little past its stop.
BATTERY_FACTORS = (1.0, 12 / 11.1, 14.8 / 11.1)  # on a servo's torque and speed, at the voltages of its data sheet
MAX_RATING_MISMATCH = 0.5  # the sum of the logarithms by which a URDF's effort and velocity may miss a servo's
SERVOS_BY_MASS = ((4.2, "XM430-W350"), (5.5, "MX-64(2.0)"), (np.inf, "MX-106(2.0)"))  # for a robot of up to so many kg

_DRIVEN_MODELS = [model for model in MOTORS if f"{model}(2.0)" not in MOTORS]  # a goalie's bus needs 2.0 firmware


def rig_from_urdf(path: Path, servos: Sequence[str]) -> tuple[GoalieRig, list[str], Image]:
    """Work out the rig of the humanoid in a URDF. See `asobi.core.registry.Game.rig_from_urdf`.

    Each of `servos` is a model, or is `WHERE=MODEL` for the joints of a limb or a role, such as `leg` or `knee`.
    """
    path = path.expanduser().resolve()
    named_models = _named_models(servos)
    anatomy = find_anatomy(path)
    models = {role: named_models.get(role) or _guess_model(anatomy, name) for role, name in anatomy.names.items()}
    joints: dict[str, Any] = {role: {"name": ""} for role in JOINT_ROLES}
    for role, name in anatomy.names.items():
        joints[role] = {"name": name, "rest": anatomy.rests[name], "model": models[role]}
    camera = anatomy.camera
    settings: dict[str, Any] = {
        "body": {"urdf": str(path), "turned": _roll_pitch_yaw(anatomy.turned)},
        "joints": joints,
        "limits": _op3_limits([role for role, name in anatomy.names.items() if name in anatomy.without_limits]),
        "camera": {
            "link": camera.link,
            "position": (camera.position.round(4) + 0.0).tolist(),
            "turned": _roll_pitch_yaw(camera.turned),
        },
    }
    body = Body(GoalieRig.check(settings, "setting"))
    if body.limits[JOINT_ROLES.index("left_knee"), 0] < -MAX_KNEE_OVERSTRETCH:
        settings["limits"] |= _op3_limits(_roles_with_the_knees_range(body))
        body = Body(GoalieRig.check(settings, "setting"))
    for role, joint in body.rig.joints.present.items():
        joints[role]["offset"] = _offset(body, joint.name)
    halt = _find_halt(body, Halt().head_tilt - round(degrees(camera.pitch)))
    rig = GoalieRig.check(merged(settings, {"halt": dict(halt)}), "setting")
    guessed_models = {role: model for role, model in models.items() if role not in named_models}
    guesses = list(_guesses(rig, anatomy, guessed_models))
    return rig, guesses, draw_rig(motion_table_for(rig, FITTED_BALL_RADIUS))


def _named_models(servos: Sequence[str]) -> dict[str, str]:
    """The model of each role that `servos` name. A later one overrides an earlier one."""
    roles_at: dict[str, list[str]] = {"": list(JOINT_ROLES)}
    for role in JOINT_ROLES:
        joint = without_side(role)
        part = joint.partition("_")[0]
        limbs = [limb for limb, parts in LIMBS.items() if part in parts]
        for where in dict.fromkeys([*limbs, part, joint]):
            roles_at.setdefault(where, []).append(role)
    models: dict[str, str] = {}
    for servo in servos:
        where, _, model = (word.strip() for word in servo.rpartition("="))
        if where not in roles_at:
            raise unknown_name_error("limb or joint in --servo:", where, filter(None, roles_at))
        if model not in MOTORS:
            raise unknown_name_error("servo", model, MOTORS)
        models |= dict.fromkeys(roles_at[where], model)
    return models


def _guess_model(anatomy: Anatomy, joint: str) -> str:
    """The servo whose figures are nearest to the joint's effort and velocity, or else one that suits the mass."""
    effort, velocity = anatomy.ratings[joint]

    def mismatch(model: str) -> float:
        motor = MOTORS[model]
        ratios = effort / motor.stall_torque, velocity / motor.free_speed
        return min(sum(abs(log(ratio / factor)) for ratio in ratios) for factor in BATTERY_FACTORS)

    if min(effort, velocity) > 0 and mismatch(nearest := min(_DRIVEN_MODELS, key=mismatch)) < MAX_RATING_MISMATCH:
        return nearest
    return next(model for mass, model in SERVOS_BY_MASS if anatomy.mass < mass)


def _roll_pitch_yaw(rotation: Rotation) -> list[float]:
    """A rotation by right angles, in degrees."""
    with warnings.catch_warnings(action="ignore"):  # SciPy warns that at a pitch of 90° the answer is one of many
        return [float(round(angle)) for angle in rotation.as_euler("xyz", degrees=True)]


def _op3_limits(roles: Sequence[str]) -> dict[str, list[float]]:
    """The OP3's limits for these roles, as a rig's `limits`."""
    limits = np.degrees(Body(GoalieRig()).limits).round() + 0.0
    return {without_side(role): limits[JOINT_ROLES.index(role)].tolist() for role in roles}


def _roles_with_the_knees_range(body: Body) -> list[str]:
    """A URDF whose limits are placeholders gives many joints the same ones."""
    spans = {role: np.ptp(body.model.joint(joint.name).range) for role, joint in body.rig.joints.present.items()}
    return [role for role, span in spans.items() if np.isclose(span, spans["left_knee"])]


def _offset(body: Body, name: str) -> float:
    """0, unless the joint would come near the end of its servo's one turn. Then it centres the joint's range."""
    low, high = np.degrees(body.model.joint(name).range)
    return float(-round((low + high) / 2)) if max(-low, high) > MAX_SERVO_ANGLE else 0.0


def _find_halt(body: Body, head_tilt: float) -> Halt:
    """The first of `KNEE_BENDS` that is balanced with an upright trunk, within the limits, and held by the servos."""
    for knee in KNEE_BENDS:
        shifts = sorted(range(-MAX_LEAN_SHIFT, MAX_LEAN_SHIFT + 1), key=abs)
        halts = [Halt(hip_pitch=knee / 2 - s, knee=knee, ankle_pitch=knee / 2 + s, head_tilt=head_tilt) for s in shifts]
        imbalances = [_imbalance(body, halt) for halt in halts]
        # The paper's pose is kept if it will do, since the shipped policies start from it.
        best = 0 if imbalances[0] < MAX_IMBALANCE else int(np.argmin(imbalances))
        if imbalances[best] < MAX_IMBALANCE and _stands(body, _halt_angles(body, halts[best])):
            return halts[best]
    models = ", ".join(sorted({joint.model for role, joint in body.rig.joints.present.items() if "knee" in role}))
    raise AsobiError(
        f"{body.rig.urdf}: this robot of {body.mass:.1f} kg stands in no crouch with knees of {models}; name its "
        "servos with --servo, and check its masses, its joints' limits and the collision shapes of its feet"
    )


def _halt_angles(body: Body, halt: Halt) -> Array:
    keyframes = body.rig.model_copy(update={"halt": halt}).read_keyframes()
    angles: Array = make_motions(keyframes, body)["frames"]["angles"][HOLD, 0]
    return angles


def _imbalance(body: Body, halt: Halt) -> float:
    """How far the centre of mass is from the middle of the feet, as a share of their length."""
    angles = _halt_angles(body, halt)
    legs = {role: angle for role, angle in zip(JOINT_ROLES, angles, strict=True) if without_side(role) in dict(halt)}
    if any(abs(degrees(legs[role]) - getattr(halt, without_side(role))) > 0.1 for role in legs if "head" not in role):
        return np.inf  # a joint's limit has cut the pose short
    body.stand_on_mark(angles)
    corners = body.corners()
    soles = corners[corners[:, 2] < SOLE_THICKNESS * body.height, 0]
    centre_of_mass = body.model.body_mass @ body.data.xipos / body.mass
    return float(abs(centre_of_mass[0] - (soles.min() + soles.max()) / 2) / max(np.ptp(soles), 1e-9))


def _stands(body: Body, angles: Array) -> bool:
    try:
        return bool(np.abs(settled_state(body, angles)["angles"][:JOINTS] - angles).max() < MAX_SAG)
    except AsobiError:
        return False


def _guesses(rig: GoalieRig, anatomy: Anatomy, guessed_models: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each thing that the URDF does not state."""
    if any(rig.body.turned):
        yield f"The root link does not have x forward and z up, so body.turned is {list(rig.body.turned)}."
    for side in ("left", "right", "head"):
        joints = {without_side(role): joint for role, joint in rig.joints.present.items() if role.startswith(side)}
        described = [
            f"{role} {joint.name}" + (f" (at rest {joint.rest:g}°)" if joint.rest else "")
            for role, joint in joints.items()
        ]
        yield f"{side.capitalize()}: {', '.join(described) or 'no joint'}."
    if anatomy.unused:
        yield f"These joints have no role and are not driven, so lock them: {', '.join(anatomy.unused)}."
    yield f"It weighs {anatomy.mass:.1f} kg."
    if anatomy.massless:
        yield f"These links have a shape and no mass: {', '.join(anatomy.massless)}."
    if limited := [joint for joint, _ in rig.limits if rig.limits.of(joint)]:
        yield f"The URDF has no real limits for {', '.join(limited)}, so [limits] has the OP3's."
    for model in dict.fromkeys(guessed_models.values()):
        roles = dict.fromkeys(without_side(role) for role, guess in guessed_models.items() if guess == model)
        yield f"The servo of {', '.join(roles)} is taken to be an {model}. If it is not, give --servo."
    if anatomy.camera.is_named:
        yield f"The camera is at the link {rig.camera.link}, and has the OP3's lens until you calibrate it."
    else:
        yield f"No link is named as a camera, so it is put high on the robot's front, on {rig.camera.link}."
    if "head_tilt" not in rig.joints.present:
        yield "It cannot tilt its head, so it may not see a near ball. If its camera looks down, set camera.turned."
    halt = rig.halt
    yield f"It stands with its hips, knees and ankles at {halt.hip_pitch:g}°, {halt.knee:g}° and {halt.ankle_pitch:g}°."
    yield (
        "A URDF does not give a servo's id, sign or offset. The ids are the OP3's, the signs 1 and most offsets 0; "
        "'asobi rig commission' tests them on the robot."
    )
    if offsets := [f"{role} {joint.offset:g}°" for role, joint in rig.joints.present.items() if joint.offset]:
        yield f"A servo counts within one turn, so these offsets centre their joints' ranges: {', '.join(offsets)}."
