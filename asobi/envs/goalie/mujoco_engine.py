"""The goalie in MuJoCo. Each row's whole state is kept outside the engine, so any simulator can step any row."""

from typing import Annotated, Any

import mujoco
import mujoco.batch
import numpy as np

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.engine import (
    BALL_DAMPING_RATIO,
    BALL_FRICTION,
    BALL_NATURAL_FREQUENCY,
    PAD_DAMPING_TIME,
    POST_HEIGHT,
)
from asobi.envs.goalie.state import (
    ARMS,
    BALL_DENSITY,
    BALL_INERTIA_FACTOR,
    DOFS,
    HEAD,
    POST_RADIUS,
    TICK,
    TRUNK,
    PerDof,
    PhysicsState,
    Randomization,
    RigidBody,
)
from asobi.envs.goalie.urdf import mujoco_spec
from asobi.envs.goalie.variation import BodyVariation
from asobi.physics.vectors import GRAVITY

# MuJoCo's `qpos` and `qvel` have the trunk, then the joints, then the ball.
_FREE_BODY_QPOS = 7  # a position and a quaternion
_FREE_BODY_QVEL = 6  # a linear and an angular velocity

_NET_FORCE_SENSOR = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # its data, reduction and count
# These stand in place of a body part, for the sensors that are not between a part and the floor.
_BALL_SENSOR = -1  # between the ball and the robot
_POST_SENSOR = -2  # between the posts and a link of the head
_STIFF_SOLREF = (2 * TICK, 1)  # the shortest stable time constant, with critical damping
_BALL_NAME = "the ball"
_POSTS_NAME = "the posts"
_MAX_CHUNK = 256  # the most rows that one call of MuJoCo steps


class JointMap(Record):
    """How MuJoCo's joints relate to ours."""

    joint_indices: Annotated[Rows[int], DOFS]  # each degree of freedom's index among MuJoCo's joints, after the trunk
    signs: PerDof  # see `Body`
    rest_angles: PerDof


@kernel
def _write_rigid_body(body: RigidBody, qpos: Array, qvel: Array) -> None:
    for axis in range(3):
        qpos[axis] = body.position[axis]
        qvel[axis] = body.velocity[axis]
        qvel[3 + axis] = body.spin[axis]
    for axis in range(4):
        qpos[3 + axis] = body.quaternion[axis]


@kernel
def _read_rigid_body(body: RigidBody, qpos: Array, qvel: Array) -> None:
    for axis in range(3):
        body.position[axis] = qpos[axis]
        body.velocity[axis] = qvel[axis]
        body.spin[axis] = qvel[3 + axis]
    for axis in range(4):
        body.quaternion[axis] = qpos[3 + axis]


@kernel
def _write_states(
    rows: Indices, states: Rows[PhysicsState], joint_maps: Rows[JointMap], qpos: Array, qvel: Array, qfrc: Array
) -> None:
    """Copy the `states` of `rows` into the first rows of MuJoCo's arrays."""
    joints = joint_maps[0]
    for place, row in enumerate(rows):
        state = states[row]
        _write_rigid_body(state.trunk, qpos[place], qvel[place])
        _write_rigid_body(state.ball, qpos[place, -_FREE_BODY_QPOS:], qvel[place, -_FREE_BODY_QVEL:])
        for dof in range(DOFS):
            sign = joints.signs[dof]
            if sign:
                index = joints.joint_indices[dof]
                qpos[place, _FREE_BODY_QPOS + index] = joints.rest_angles[dof] + sign * state.angles[dof]
                qvel[place, _FREE_BODY_QVEL + index] = sign * state.speeds[dof]
                qfrc[place, _FREE_BODY_QVEL + index] = sign * state.torques[dof]


@kernel
def _read_states(
    rows: Indices,
    states: Rows[PhysicsState],
    joint_maps: Rows[JointMap],
    qpos: Array,
    qvel: Array,
    sensor_data: Array,
    sensor_parts: Indices,
) -> None:
    """Copy the first rows of MuJoCo's arrays into `states`. Each contact sensor has three numbers, for x, y and z."""
    joints = joint_maps[0]
    for place, row in enumerate(rows):
        state = states[row]
        _read_rigid_body(state.trunk, qpos[place], qvel[place])
        _read_rigid_body(state.ball, qpos[place, -_FREE_BODY_QPOS:], qvel[place, -_FREE_BODY_QVEL:])
        for dof in range(DOFS):
            sign = joints.signs[dof]
            if sign:
                index = joints.joint_indices[dof]
                state.angles[dof] = sign * (qpos[place, _FREE_BODY_QPOS + index] - joints.rest_angles[dof])
                state.speeds[dof] = sign * qvel[place, _FREE_BODY_QVEL + index]
        state.floor_forces[ARMS] = state.floor_forces[TRUNK] = state.floor_forces[HEAD] = 0.0
        state.head_on_post = False
        for sensor in range(len(sensor_parts)):
            if sensor_parts[sensor] == _BALL_SENSOR:
                state.ball_contact = sensor_data[place, 3 * sensor] != 0
            elif sensor_parts[sensor] == _POST_SENSOR:
                state.head_on_post |= sensor_data[place, 3 * sensor] != 0
            else:
                state.floor_forces[sensor_parts[sensor]] += abs(sensor_data[place, 3 * sensor + 2])


def _robot_on_floor(body: Body) -> mujoco.MjSpec:
    spec = mujoco_spec(body.urdf)
    spec.option.timestep = TICK
    spec.option.gravity = (0, 0, -GRAVITY)
    spec.option.tolerance = 1e-4
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND | mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    for dof, name in body.names.items():
        spec.joint(name).armature = body.gearings["armature"][dof]
        spec.joint(name).solref_limit = _STIFF_SOLREF
    for first, second in body.collision_exclusions:
        spec.add_exclude(bodyname1=first, bodyname2=second)
    for geom in spec.geoms:
        geom.friction[0] = BALL_FRICTION  # a contact takes the larger coefficient, so on the floor the floor's counts
        geom.solref = _STIFF_SOLREF
    spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), solref=_STIFF_SOLREF)
    return spec


def _add_ball(spec: mujoco.MjSpec, radius: float) -> None:
    mass = BALL_DENSITY * (2 * radius) ** 2
    ball = spec.worldbody.add_body(name=_BALL_NAME, mass=mass, inertia=[BALL_INERTIA_FACTOR * mass * radius**2] * 3)
    ball.explicitinertial = True
    ball.ipos = (0, 0, 0)
    ball.add_freejoint()
    # A negative solref is a stiffness and a damping.
    solref = (-(BALL_NATURAL_FREQUENCY**2), -2 * BALL_DAMPING_RATIO * BALL_NATURAL_FREQUENCY)
    ball.add_geom(size=(radius, 0, 0), priority=1, solref=solref, friction=(BALL_FRICTION, 0, 0))


def _add_posts(spec: mujoco.MjSpec, post_y: float) -> None:
    posts = spec.worldbody.add_body(name=_POSTS_NAME)
    for y in (post_y, -post_y):
        posts.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            pos=(0, y, POST_HEIGHT / 2),
            size=(POST_RADIUS, POST_HEIGHT / 2, 0),
            friction=(BALL_FRICTION, 0, 0),
            solref=_STIFF_SOLREF,
        )


def _add_contact_sensors(spec: mujoco.MjSpec, body: Body) -> list[int]:
    """Sense the floor on the upper body, any posts on the head, and the ball anywhere. Return each sensor's part."""
    kinds = mujoco.mjtObj
    net_force = {"type": mujoco.mjtSensor.mjSENS_CONTACT, "intprm": _NET_FORCE_SENSOR}
    sensor_parts = []
    for link, part in body.parts.items():
        if part in (ARMS, TRUNK, HEAD) and spec.body(link).geoms:
            spec.add_sensor(
                objtype=kinds.mjOBJ_GEOM, objname="floor", reftype=kinds.mjOBJ_BODY, refname=link, **net_force
            )
            sensor_parts.append(part)
        if part == HEAD and spec.body(link).geoms and spec.body(_POSTS_NAME):
            spec.add_sensor(
                objtype=kinds.mjOBJ_BODY, objname=_POSTS_NAME, reftype=kinds.mjOBJ_BODY, refname=link, **net_force
            )
            sensor_parts.append(_POST_SENSOR)
    spec.add_sensor(
        objtype=kinds.mjOBJ_BODY, objname=_BALL_NAME, reftype=kinds.mjOBJ_XBODY, refname=body.links[0], **net_force
    )
    return [*sensor_parts, _BALL_SENSOR]


def _pad_arms(model: mujoco.MjModel, body: Body) -> None:
    """Make the arms' contacts as soft as the rig's padding, within what one tick can integrate."""
    is_arm = [body.parts.get(model.body(link).name) == ARMS for link in model.geom_bodyid]
    # MuJoCo's stiffness is per kilogram that a contact has to move. That mass is greatest for the upper arm.
    inverse_mass = model.body_invweight0[model.geom_bodyid[is_arm], 0].min()
    stiffness = min(body.rig.body.pad_stiffness * inverse_mass, TICK**-2)
    damping = min(stiffness * PAD_DAMPING_TIME, 1 / TICK)
    model.geom_solref[is_arm] = -stiffness, -damping


def _joint_map(model: mujoco.MjModel, body: Body) -> Rows[JointMap]:
    joint_indices = [0] * DOFS
    for dof, name in body.names.items():
        joint_indices[dof] = model.joint(name).id - 1  # joint 0 is the trunk's free joint
    return JointMap.one(joint_indices=joint_indices, signs=body.signs, rest_angles=body.rest_angles)


class _ModelFields:
    """The fields of MuJoCo's model that differ between rows, in one array with a row for each."""

    NAMES = (
        *("body_pos", "body_ipos", "body_mass", "body_inertia", "jnt_range", "dof_armature"),
        *("geom_pos", "geom_size", "geom_rbound", "geom_aabb", "geom_friction", "geom_solref"),
    )

    def __init__(self, model: mujoco.MjModel, body: Body, size: int) -> None:
        self._nominal = np.zeros((), [(name, np.float64, getattr(model, name).shape) for name in self.NAMES])
        for name in self.NAMES:
            self._nominal[name] = getattr(model, name)
        self.rows = np.full(size, self._nominal)
        self._floor = model.geom("floor").id
        self._trunk = model.body(body.main_link).id
        self._links = slice(1, 1 + len(body.links))
        self._shapes = slice(1, 1 + body.model.ngeom)
        self._dofs = list(body.names)
        self._joints = [model.joint(name).id for name in body.names.values()]
        self._armatures = model.jnt_dofadr[self._joints]
        self._is_box = body.model.geom_type[:, None] == mujoco.mjtGeom.mjGEOM_BOX

    def reset(self, row: int, randomization: Randomization, variation: BodyVariation) -> None:
        self.rows[row] = self._nominal
        fields = self.rows[row]
        if randomization["body_variation"]:
            self._vary(fields, variation)
        fields["body_mass"][self._trunk] += randomization["payload"]
        fields["geom_friction"][self._floor, 0] = randomization["floor_friction"]

    def _vary(self, fields: np.void, variation: BodyVariation) -> None:
        links = self._links
        fields["body_pos"][links] *= variation.size
        fields["body_ipos"][links] *= variation.size
        fields["body_ipos"][self._trunk] += variation.centre_of_mass_shift
        fields["body_mass"][links] *= variation.mass_factors
        fields["body_inertia"][links] *= variation.mass_factors[:, None]
        fields["jnt_range"][self._joints] = variation.stops[self._dofs]
        fields["dof_armature"][self._armatures] *= variation.gearing_factors[self._dofs, 1]

        shapes = self._shapes
        largest = variation.shape_factors.max(axis=1)
        fields["geom_pos"][shapes] += variation.shape_shifts
        fields["geom_size"][shapes] *= variation.shape_factors
        fields["geom_rbound"][shapes] *= largest
        fields["geom_aabb"][shapes, 3:] *= np.where(self._is_box, variation.shape_factors, largest[:, None])
        # A contact's time constant is the mean of its two shapes'.
        fields["geom_solref"][self._floor, 0] += 2 * variation.turf_give


class _Simulator:
    """MuJoCo's arrays for a chunk of rows. It keeps nothing between steps, and one thread uses it at a time."""

    def __init__(self, model: mujoco.MjModel, size: int) -> None:
        self.batch = mujoco.batch.Batch(model, size, nthread=1)
        self.qpos = self.batch.bind("qpos")
        self.qvel = self.batch.bind("qvel")
        self.qfrc = self.batch.bind("qfrc_applied")
        self.warm_starts = self.batch.bind("qacc_warmstart")
        self.sensor_data = self.batch.bind("sensordata")
        self.model_fields = tuple(self.batch.expand(name).reshape(size, -1) for name in _ModelFields.NAMES)


@kernel
def _write_model_fields(rows: Indices, values: Array, model_fields: tuple[Array, ...]) -> None:
    """Copy `rows` of `values`, which has the fields side by side, into the first rows of MuJoCo's arrays."""
    start = 0
    for field in model_fields:
        width = field.shape[1]
        for place, row in enumerate(rows):
            source = values[row, start:]
            target = field[place]
            for column in range(width):
                target[column] = source[column]
        start += width


class MujocoEngine:
    """See `Engine`. Several threads may step different rows at once."""

    def __init__(self, body: Body, ball_radius: float, size: int, post_y: float = 0.0) -> None:
        spec = _robot_on_floor(body)
        if post_y:
            _add_posts(spec, post_y)
        _add_ball(spec, ball_radius)
        self._sensor_parts = np.array(_add_contact_sensors(spec, body))
        self._model = spec.compile()
        # MuJoCo would not see a frame move from where it coincides with another.
        self._model.geom_sameframe[:] = self._model.body_sameframe[:] = mujoco.mjtSameFrame.mjSAMEFRAME_NONE
        _pad_arms(self._model, body)
        self._joint_map = _joint_map(self._model, body)
        self._fields = _ModelFields(self._model, body, size)
        self._warm_starts = np.zeros((size, self._model.nv))  # the solver's last accelerations
        self._chunk_size = min(size, _MAX_CHUNK)
        self._idle_simulators: list[_Simulator] = []

    def reset(self, row: int, state: PhysicsState, randomization: Randomization, variation: BodyVariation) -> None:
        self._warm_starts[row] = 0
        self._fields.reset(row, randomization, variation)

    def step(self, rows: Indices, states: Rows[PhysicsState]) -> None:
        try:
            simulator = self._idle_simulators.pop()
        except IndexError:
            simulator = _Simulator(self._model, self._chunk_size)
        for start in range(0, len(rows), self._chunk_size):
            self._step_chunk(simulator, rows[start : start + self._chunk_size], states)
        self._idle_simulators.append(simulator)

    def _step_chunk(self, simulator: _Simulator, rows: Indices, states: Rows[PhysicsState]) -> None:
        count = len(rows)
        fields = self._fields.rows
        _write_model_fields(rows, fields.view(np.float64).reshape(len(fields), -1), simulator.model_fields)
        simulator.warm_starts[:count] = self._warm_starts[rows]
        _write_states(rows, states, self._joint_map, simulator.qpos, simulator.qvel, simulator.qfrc)
        simulator.batch.step(None if count == self._chunk_size else np.arange(count))
        self._warm_starts[rows] = simulator.warm_starts[:count]
        results = simulator.qpos, simulator.qvel, simulator.sensor_data
        _read_states(rows, states, self._joint_map, *results, self._sensor_parts)

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self._fields.rows, self._warm_starts]

    def close(self) -> None:
        self._idle_simulators.clear()

    def __getstate__(self) -> dict[str, object]:
        """Leave out the simulators, which cannot be copied. A copy makes its own."""
        return self.__dict__ | {"_idle_simulators": []}
