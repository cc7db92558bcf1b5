"""The goalie in MuJoCo. Each row's whole state is kept in a vector, so one model serves every row in turn."""

from typing import Annotated

import mujoco
import numpy as np

from asobi.core.kernel import DispatchCache, kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.engine import (
    BALL_DAMPING_RATIO,
    BALL_FRICTION,
    BALL_NATURAL_FREQUENCY,
    FLOOR_FRICTION,
    PAD_DAMPING_TIME,
)
from asobi.envs.goalie.state import (
    ARMS,
    BALL_DENSITY,
    BALL_INERTIA_FACTOR,
    DOFS,
    HEAD,
    TICK,
    TRUNK,
    PerDof,
    PhysicsState,
    Randomization,
    RigidBody,
)
from asobi.physics.vectors import GRAVITY

# A row's state vector has these arrays, in this order. Each array has the trunk, then the joints, then the ball.
_STATE_ARRAYS = ("QPOS", "QVEL", "WARMSTART", "QFRC_APPLIED")
_STATE_SIGNATURE = sum(int(getattr(mujoco.mjtState, f"mjSTATE_{name}")) for name in _STATE_ARRAYS)
_FREE_BODY_QPOS = 7  # a position and a quaternion
_FREE_BODY_QVEL = 6  # a linear and an angular velocity

_NET_FORCE_SENSOR = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # its data, reduction and count
_BALL_SENSOR = -1  # stands in place of a body part, for the sensor between the ball and the robot
_STIFF_SOLREF = (2 * TICK, 1)  # the shortest stable time constant, with critical damping
_BALL_NAME = "the ball"


class VectorLayout(Record):
    """Where things are in a row's state vector, and how MuJoCo's angles relate to ours."""

    qvel_start: int
    qfrc_start: int
    joint_count: int
    joint_indices: Annotated[Rows[int], DOFS]  # each degree of freedom's index among MuJoCo's joints, after the trunk
    signs: PerDof  # see `Body`
    rest_angles: PerDof


@kernel
def _write_rigid_body(body: RigidBody, vector: Array, qpos: int, qvel: int) -> None:
    for axis in range(3):
        vector[qpos + axis] = body.position[axis]
        vector[qvel + axis] = body.velocity[axis]
        vector[qvel + 3 + axis] = body.spin[axis]
    for axis in range(4):
        vector[qpos + 3 + axis] = body.quaternion[axis]


@kernel
def _read_rigid_body(body: RigidBody, vector: Array, qpos: int, qvel: int) -> None:
    for axis in range(3):
        body.position[axis] = vector[qpos + axis]
        body.velocity[axis] = vector[qvel + axis]
        body.spin[axis] = vector[qvel + 3 + axis]
    for axis in range(4):
        body.quaternion[axis] = vector[qpos + 3 + axis]


@kernel
def _write_vectors(rows: Indices, states: Rows[PhysicsState], layouts: Rows[VectorLayout], vectors: Array) -> None:
    """Copy `states` into MuJoCo's state vectors."""
    layout = layouts[0]
    joints_qpos = _FREE_BODY_QPOS
    joints_qvel = layout.qvel_start + _FREE_BODY_QVEL
    joints_qfrc = layout.qfrc_start + _FREE_BODY_QVEL
    for row in rows:
        state = states[row]
        vector = vectors[row]
        _write_rigid_body(state.trunk, vector, 0, layout.qvel_start)
        _write_rigid_body(state.ball, vector, joints_qpos + layout.joint_count, joints_qvel + layout.joint_count)
        for dof in range(DOFS):
            sign = layout.signs[dof]
            if sign:
                index = layout.joint_indices[dof]
                vector[joints_qpos + index] = layout.rest_angles[dof] + sign * state.angles[dof]
                vector[joints_qvel + index] = sign * state.speeds[dof]
                vector[joints_qfrc + index] = sign * state.torques[dof]


@kernel
def _read_vectors(
    rows: Indices,
    states: Rows[PhysicsState],
    layouts: Rows[VectorLayout],
    vectors: Array,
    sensor_data: Array,
    sensor_parts: Indices,
) -> None:
    """Copy MuJoCo's state vectors and contact forces into `states`. Each sensor has three numbers, for x, y and z."""
    layout = layouts[0]
    joints_qpos = _FREE_BODY_QPOS
    joints_qvel = layout.qvel_start + _FREE_BODY_QVEL
    for row in rows:
        state = states[row]
        vector = vectors[row]
        _read_rigid_body(state.trunk, vector, 0, layout.qvel_start)
        _read_rigid_body(state.ball, vector, joints_qpos + layout.joint_count, joints_qvel + layout.joint_count)
        for dof in range(DOFS):
            sign = layout.signs[dof]
            if sign:
                index = layout.joint_indices[dof]
                state.angles[dof] = sign * (vector[joints_qpos + index] - layout.rest_angles[dof])
                state.speeds[dof] = sign * vector[joints_qvel + index]
        state.floor_forces[ARMS] = state.floor_forces[TRUNK] = state.floor_forces[HEAD] = 0.0
        for sensor in range(len(sensor_parts)):
            if sensor_parts[sensor] == _BALL_SENSOR:
                state.ball_contact = sensor_data[row, 3 * sensor] != 0
            else:
                state.floor_forces[sensor_parts[sensor]] += abs(sensor_data[row, 3 * sensor + 2])


def _robot_on_floor(body: Body) -> mujoco.MjSpec:
    spec = body.mujoco_spec()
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


def _add_contact_sensors(spec: mujoco.MjSpec, body: Body) -> list[int]:
    """Sense the floor on each link of the upper body, and the ball on the whole robot. Return each sensor's part."""
    kinds = mujoco.mjtObj
    net_force = {"type": mujoco.mjtSensor.mjSENS_CONTACT, "intprm": _NET_FORCE_SENSOR}
    sensor_parts = []
    for link, part in body.parts.items():
        if part in (ARMS, TRUNK, HEAD) and spec.body(link).geoms:
            spec.add_sensor(
                objtype=kinds.mjOBJ_GEOM, objname="floor", reftype=kinds.mjOBJ_BODY, refname=link, **net_force
            )
            sensor_parts.append(part)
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


def _vector_layout(model: mujoco.MjModel, body: Body) -> Rows[VectorLayout]:
    joint_indices = [0] * DOFS
    for dof, name in body.names.items():
        joint_indices[dof] = model.joint(name).id - 1  # joint 0 is the trunk's free joint
    return VectorLayout.one(
        qvel_start=model.nq,
        qfrc_start=model.nq + 2 * model.nv,
        joint_count=len(body.names),
        joint_indices=joint_indices,
        signs=body.signs,
        rest_angles=body.rest_angles,
    )


class MujocoEngine:
    """See `Engine`."""

    def __init__(self, body: Body, ball_radius: float, size: int) -> None:
        spec = _robot_on_floor(body)
        _add_ball(spec, ball_radius)
        self._sensor_parts = np.array(_add_contact_sensors(spec, body))
        self._model = spec.compile()
        _pad_arms(self._model, body)
        self._data = mujoco.MjData(self._model)
        self._layout = _vector_layout(self._model, body)
        self._vectors = np.zeros((size, mujoco.mj_stateSize(self._model, _STATE_SIGNATURE)))
        self._sensor_data = np.zeros((size, self._model.nsensordata))
        self._trunk_id = self._model.body(body.main_link).id
        self._floor_id = self._model.geom("floor").id
        self._nominal_trunk_mass = float(self._model.body_mass[self._trunk_id])
        self._trunk_masses = [self._nominal_trunk_mass] * size
        self._floor_frictions = [FLOOR_FRICTION] * size
        self._dispatch = DispatchCache()

    def reset(self, row: int, state: PhysicsState, randomization: Randomization) -> None:
        self._vectors[row] = 0  # this clears the solver's warm start, and `step` writes the rest
        self._trunk_masses[row] = self._nominal_trunk_mass + float(randomization["payload"])
        self._floor_frictions[row] = float(randomization["floor_friction"])

    def step(self, rows: Indices, states: Rows[PhysicsState]) -> None:
        model = self._model
        data = self._data
        vectors = self._vectors
        sensor_data = self._sensor_data
        body_masses = model.body_mass
        geom_frictions = model.geom_friction
        latest_sensor_data = data.sensordata
        self._dispatch.call(_write_vectors, rows, states, self._layout, vectors)
        for row in rows.tolist():
            body_masses[self._trunk_id] = self._trunk_masses[row]
            geom_frictions[self._floor_id, 0] = self._floor_frictions[row]
            vector = vectors[row]
            mujoco.mj_setState(model, data, vector, _STATE_SIGNATURE)
            mujoco.mj_step(model, data)
            mujoco.mj_getState(model, data, vector, _STATE_SIGNATURE)
            sensor_data[row] = latest_sensor_data
        self._dispatch.call(_read_vectors, rows, states, self._layout, vectors, sensor_data, self._sensor_parts)

    def close(self) -> None:
        return
