"""The option `body_variation`: how an episode's robot differs from its rig's, and the range of robots that this covers.

A *segment* is all of the links that one joint moves and no later joint does, or else the trunk. The two sides of the
robot vary alike. Every figure here is assumed, and holds at a `body_variation` of 1.
"""

from math import exp, radians, tau
from typing import NamedTuple

import mujoco
import numpy as np

from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.state import ARMS, DOFS, Randomization
from asobi.physics.humanoid import JOINT_ROLES, JOINTS, JOINTS_PER_SIDE, LIMBS

# A spread is the largest natural logarithm of a factor, and so about the largest share by which a figure differs.
SIZE_SPREAD = 0.02
MASS_SPREAD = 0.1  # of each segment
SERVO_SPEED_SPREAD = 0.08
SERVO_GAIN_SPREAD = 0.1
ARMATURE_SPREAD = 0.15
GEAR_FRICTION_SPREAD = 0.4
# These are shares of the robot's height.
FACE_SHIFT = (-0.01, 0.005)  # outwards, of each face of a segment's bounding box. A box is larger than what it bounds.
CENTRE_OF_MASS_SHIFT = 0.008  # of the trunk's, along each axis

MIN_EXTENT = 0.4  # the least share of its extent that a segment keeps
FOOT_THINNING = 0.4  # the largest share of a foot's height that is cut off its top, since a real foot is a thin plate
MAX_FOOT_THINNING = 0.85
STOP_SHIFT = (radians(-12), radians(36))  # outwards, of each of a joint's hard stops
STOP_INTRUSION = radians(2)  # by which a stop may lie within the range of the joint's goals
MAX_TURF_GIVE = 0.008  # s that a soft turf adds to the time in which it stops a link

_TRUNK_SEGMENT = JOINTS
_SEGMENTS = JOINTS + 1
# For each segment, the one whose sample it takes: the right side takes the left side's.
_MIRRORED = np.r_[np.tile(np.arange(JOINTS_PER_SIDE), 2), 2 * JOINTS_PER_SIDE : _SEGMENTS]
_IS_RIGHT = np.arange(_SEGMENTS) != _MIRRORED


class BodyVariation(NamedTuple):
    """One episode's robot. Its links are in the order of `Body.links`, and its shapes in that of `Body.boxes`."""

    size: float
    """A factor on the position of every joint and every centre of mass."""
    mass_factors: Array
    """For each link, a factor on its mass and its inertia."""
    centre_of_mass_shift: Array
    """In m, of the trunk's main link, in its own frame."""
    shape_shifts: Array
    """For each shape, in m and in its link's frame."""
    shape_factors: Array
    """For each shape, a factor on each of MuJoCo's three sizes. A mesh keeps its size."""
    stops: Array
    """For each degree of freedom, its lower and its upper hard stop, as angles of the URDF."""
    gain_factors: Array
    """For each degree of freedom, a factor on the servo's stiffness."""
    gearing_factors: Array
    """For each degree of freedom, a factor on each field of its `Gearing`."""
    turf_give: float
    """In s. See `MAX_TURF_GIVE`."""


class BodySampler:
    """Samples the variations of one body."""

    def __init__(self, body: Body) -> None:
        model = body.model
        body.set_pose(np.zeros(DOFS))
        self._height = body.height
        self._link_segments = np.array([_segment_of(body, link) for link in body.links])
        self._segments = self._link_segments[model.geom_bodyid - 1]  # of each shape
        boxes = body.boxes()
        corners = [boxes[self._segments == segment].reshape(-1, 3) for segment in self._segments]
        # For each shape: its segment's extent, and where in that extent its centre is, from 0 to 1.
        low = np.array([points.min(axis=0) for points in corners])
        self._extents = np.array([np.ptp(points, axis=0) for points in corners])
        self._places = (body.data.geom_xpos - low) / self._extents
        self._positions = model.geom_pos.copy()
        self._link_rotations = body.data.xmat[model.geom_bodyid].reshape(-1, 3, 3).copy()
        self._is_mesh = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH
        self._is_foot = np.array([_is_foot(body, body.link_name(body_id)) for body_id in model.geom_bodyid])
        self._size_weights = _size_weights(model, body.data)

        self._signs = body.signs
        self._rest_angles = body.rest_angles
        self._goal_limits = body.limits
        self._stops = np.zeros((DOFS, 2))
        for dof, name in body.names.items():
            self._stops[dof] = model.joint(name).range
        self._nominal = BodyVariation(
            size=1.0,
            mass_factors=np.ones(len(body.links)),
            centre_of_mass_shift=np.zeros(3),
            shape_shifts=np.zeros((model.ngeom, 3)),
            shape_factors=np.ones((model.ngeom, 3)),
            stops=self._stops,
            gain_factors=np.ones(DOFS),
            gearing_factors=np.ones((DOFS, 3)),
            turf_give=0.0,
        )

    def sample(self, randomization: Randomization) -> BodyVariation:
        """The robot of the episode that has this `Randomization`."""
        scale = float(randomization["body_variation"])
        if not scale:
            return self._nominal
        random = np.random.default_rng(randomization["body_seed"])

        def factors(spread: float | Array, count: int) -> Array:
            return np.exp(scale * spread * random.uniform(-1, 1, count))

        size = float(factors(SIZE_SPREAD, 1)[0])
        shape_shifts, shape_factors = self._sample_shapes(random, scale, size)
        # A robot's servos are of one make, so they differ from the rig's all alike.
        gain_factors = np.ones(DOFS)
        gain_factors[:JOINTS] = factors(SERVO_GAIN_SPREAD, 1)
        gearing_factors = np.ones((DOFS, 3))
        gearing_factors[:JOINTS] = factors(np.array([SERVO_SPEED_SPREAD, ARMATURE_SPREAD, GEAR_FRICTION_SPREAD]), 3)
        return BodyVariation(
            size=size,
            mass_factors=factors(MASS_SPREAD, _SEGMENTS)[_MIRRORED[self._link_segments]],
            centre_of_mass_shift=scale * self._height * CENTRE_OF_MASS_SHIFT * random.uniform(-1, 1, 3),
            shape_shifts=shape_shifts,
            shape_factors=shape_factors,
            stops=self._sample_stops(random, scale),
            gain_factors=gain_factors,
            gearing_factors=gearing_factors,
            turf_give=scale * random.uniform(0, MAX_TURF_GIVE),
        )

    def _sample_shapes(self, random: np.random.Generator, scale: float, size: float) -> tuple[Array, Array]:
        """Move the six faces of each segment's bounding box, and stretch the shapes inside it to match."""
        faces = scale * self._height * random.uniform(*FACE_SHIFT, (_SEGMENTS, 3, 2))[_MIRRORED]
        faces[_IS_RIGHT, 1] = faces[_IS_RIGHT, 1, ::-1]
        faces = np.maximum(faces[self._segments], (MIN_EXTENT - 1) / 2 * self._extents[..., None])
        thinning = min(scale * random.uniform(0, FOOT_THINNING), MAX_FOOT_THINNING)
        faces[self._is_foot, 2, 1] = -thinning * self._extents[self._is_foot, 2]
        # The soles stay where they are, so that the robot starts on the floor.
        faces[self._is_foot, 2, 0] = 0
        faces[self._is_foot & self._is_mesh, 2, 1] = 0
        growth = faces.sum(axis=2)
        shifts = np.einsum("sij,si->sj", self._link_rotations, self._places * growth - faces[..., 0])
        stretch = np.einsum("sij,sj->si", self._size_weights, 1 + growth / self._extents)
        return size * (self._positions + shifts) - self._positions, np.where(self._is_mesh[:, None], 1, size * stretch)

    def _sample_stops(self, random: np.random.Generator, scale: float) -> Array:
        outwards = np.array([-1, 1])
        signs = self._signs[:JOINTS, None]
        rest_angles = self._rest_angles[:JOINTS, None]
        shifts = scale * random.uniform(*STOP_SHIFT, (_SEGMENTS, 2))[_MIRRORED[:JOINTS]]
        nominal = outwards * np.sort(signs * (self._stops[:JOINTS] - rest_angles))
        varied = np.maximum(nominal + shifts, outwards * self._goal_limits - scale * STOP_INTRUSION)
        stops = self._stops.copy()
        stops[:JOINTS] = np.sort(rest_angles + signs * outwards * varied)
        return stops


def _segment_of(body: Body, link: str) -> int:
    chain = body.chain(link)
    return JOINT_ROLES.index(chain[0]) if chain else _TRUNK_SEGMENT


def _is_foot(body: Body, link: str) -> bool:
    return sum("_ankle_" in role for role in body.chain(link)) == 2


def _size_weights(model: mujoco.MjModel, data: mujoco.MjData) -> Array:
    """For each shape, the matrix that turns a stretch along the trunk's axes into factors on the shape's sizes."""
    weights: Array = data.geom_xmat.reshape(-1, 3, 3).transpose(0, 2, 1) ** 2
    kinds = mujoco.mjtGeom
    for shape_weights, kind in zip(weights, model.geom_type, strict=True):
        if kind == kinds.mjGEOM_SPHERE:
            shape_weights[:] = 1 / 3
        elif kind != kinds.mjGEOM_BOX:  # its sizes are a radius and half a length
            shape_weights[:2] = shape_weights[:2].mean(axis=0), shape_weights[2].copy()
    return weights


def robot_figures(body: Body) -> dict[str, float]:
    """The figures that a dive depends on, apart from the joints' ranges: in m, kg, N m and rad/s."""
    body.set_pose(np.zeros(DOFS))
    hip, ankle, shoulder = (
        body.anchor_of(JOINT_ROLES.index(f"left_{joint}")) for joint in ("hip_pitch", "ankle_pitch", "shoulder_pitch")
    )
    hands = body.boxes()[np.equal(body.shape_parts(), ARMS), :, 2].min(initial=shoulder[2])
    figures = {
        "height": body.height,
        "mass": body.mass,
        "leg_length": hip[2] - ankle[2],
        "arm_length": shoulder[2] - hands,
    }
    for limb, joints in LIMBS.items():
        dofs = [dof for dof in body.names if dof < JOINTS and JOINT_ROLES[dof].split("_")[1] in joints]
        torques = body.drives["max_torque"][dofs]
        figures[f"{limb}_torque"] = torques.min()
        figures[f"{limb}_speed"] = (torques / body.gearings["damping"][dofs]).min()
    return {name: round(float(value), 3) for name, value in figures.items()}


def robot_ranges(figures: dict[str, float], scale: float, strength_spread: float) -> dict[str, tuple[float, float]]:
    """The range of each figure among the robots that a `body_variation` of `scale` samples.

    Args:
        figures: Those of `robot_figures`, and any of a joint's `low`, `halt` and `high` angles, such as `head_pan_low`.
        scale: The option `body_variation`.
        strength_spread: The spread of the servos' strength, which the option `randomize` sets.
    """
    spreads = {
        "height": scale * SIZE_SPREAD,
        "length": scale * SIZE_SPREAD,
        "mass": scale * MASS_SPREAD / 2,  # the segments are seldom all light, or all heavy
        "torque": strength_spread,
        "speed": strength_spread + scale * SERVO_SPEED_SPREAD,
    }
    ranges = {}
    for name, value in figures.items():
        kind = name.rpartition("_")[-1]
        if kind in spreads:
            low = value * exp(-spreads[kind])
            high = value * exp(spreads[kind])
        else:  # a joint may turn farther than the rig's does, since its goals are converted
            low = -2 * tau if kind == "low" else value - scale * STOP_INTRUSION * (kind == "high")
            high = 2 * tau if kind == "high" else value + scale * STOP_INTRUSION * (kind == "low")
        if name in ("height", "arm_length"):  # each ends at a face of a segment
            low += scale * figures["height"] * FACE_SHIFT[0]
            high += scale * figures["height"] * FACE_SHIFT[1]
        ranges[name] = (round(low, 4), round(high, 4))
    return ranges
