"""All of the calls that simulate with MuJoCo. A row's whole state is in an array, so one model serves every row."""

from typing import Annotated, Any

import mujoco
import numpy as np

from asobi.core.kernel import Repeater, kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.engine import BALL_DAMPING, BALL_GRIP, BALL_RATE, GRIP, PAD_DAMPING
from asobi.envs.goalie.state import ARMS, BALL_DENSITY, BALL_INERTIA, HEAD, SLOTS, TICK, TRUNK, PerSlot, Rigid, State
from asobi.physics.vectors import GRAVITY

Numbers = Any  # an array of floats

_KEPT = sum(int(getattr(mujoco.mjtState, f"mjSTATE_{name}")) for name in ("QPOS", "QVEL", "WARMSTART", "QFRC_APPLIED"))
_NET_FORCE = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # a contact sensor's data, reduction and count
_BALL = -1  # in place of a part


class Map(Record):
    """Where things are in MuJoCo's vectors: the trunk, the joints and the ball, in that order."""

    joints: int
    places: Annotated[Rows[int], SLOTS]  # among the joints
    signs: PerSlot
    rests: PerSlot


@kernel
def _put(rigid: Rigid, vector: Numbers, position: int, velocity: int) -> None:
    for axis in range(3):
        vector[position + axis] = rigid.position[axis]
        vector[velocity + axis] = rigid.velocity[axis]
        vector[velocity + 3 + axis] = rigid.spin[axis]
    for axis in range(4):
        vector[position + 3 + axis] = rigid.turn[axis]


@kernel
def _take(rigid: Rigid, vector: Numbers, position: int, velocity: int) -> None:
    for axis in range(3):
        rigid.position[axis] = vector[position + axis]
        rigid.velocity[axis] = vector[velocity + axis]
        rigid.spin[axis] = vector[velocity + 3 + axis]
    for axis in range(4):
        rigid.turn[axis] = vector[position + 3 + axis]


@kernel
def _pack(rows: Indices, states: Rows[State], maps: Rows[Map], vectors: Numbers) -> None:
    where = maps[0]
    speeds = where.joints + 14
    forces = 3 * where.joints + 38
    for row in rows:
        state = states[row]
        vector = vectors[row]
        _put(state.trunk, vector, 0, speeds)
        _put(state.ball, vector, 7 + where.joints, speeds + 6 + where.joints)
        for slot in range(SLOTS):
            if where.signs[slot]:
                sign = where.signs[slot]
                place = where.places[slot]
                vector[7 + place] = where.rests[slot] + sign * state.angles[slot]
                vector[speeds + 6 + place] = sign * state.speeds[slot]
                vector[forces + 6 + place] = sign * state.torques[slot]


@kernel
def _unpack(
    rows: Indices, states: Rows[State], maps: Rows[Map], vectors: Numbers, felt: Numbers, parts: Indices
) -> None:
    where = maps[0]
    speeds = where.joints + 14
    for row in rows:
        state = states[row]
        vector = vectors[row]
        _take(state.trunk, vector, 0, speeds)
        _take(state.ball, vector, 7 + where.joints, speeds + 6 + where.joints)
        for slot in range(SLOTS):
            if where.signs[slot]:
                sign = where.signs[slot]
                place = where.places[slot]
                state.angles[slot] = sign * (vector[7 + place] - where.rests[slot])
                state.speeds[slot] = sign * vector[speeds + 6 + place]
        state.floor[ARMS] = state.floor[TRUNK] = state.floor[HEAD] = 0.0
        for sensor in range(len(parts)):
            if parts[sensor] == _BALL:
                state.kicked = felt[row, 3 * sensor] != 0
            else:
                state.floor[parts[sensor]] += abs(felt[row, 3 * sensor + 2])


def _stage(body: Body, radius: float) -> tuple[Any, list[int]]:
    """The model, and the part that each of its sensors feels for."""
    spec = body.spec()
    mass = BALL_DENSITY * (2 * radius) ** 2
    kinds = mujoco.mjtObj
    spec.option.timestep = TICK
    spec.option.gravity = (0, 0, -GRAVITY)
    spec.option.tolerance = 1e-4
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND | mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    for slot, name in body.names.items():
        spec.joint(name).armature = body.gearings[slot]["armature"]
        spec.joint(name).solref_limit = (2 * TICK, 1)
    for pair in body.apart:
        spec.add_exclude(bodyname1=pair[0], bodyname2=pair[1])
    for geom in spec.geoms:
        geom.friction[0] = BALL_GRIP
        geom.solref = (2 * TICK, 1)
    spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), solref=(2 * TICK, 1))
    ball = spec.worldbody.add_body(name="the ball", mass=mass, inertia=[BALL_INERTIA * mass * radius**2] * 3)
    ball.explicitinertial = True
    ball.ipos = (0, 0, 0)
    ball.add_freejoint()
    springy = (-(BALL_RATE**2), -2 * BALL_DAMPING * BALL_RATE)
    ball.add_geom(size=(radius, 0, 0), priority=1, solref=springy, friction=(BALL_GRIP, 0, 0))
    feelers = [(link, part) for link, part in body.parts.items() if part <= HEAD and spec.body(link).geoms]
    for link, _ in feelers:
        ends = {"objtype": kinds.mjOBJ_GEOM, "objname": "floor", "reftype": kinds.mjOBJ_BODY, "refname": link}
        spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=_NET_FORCE, **ends)
    ends = {"objtype": kinds.mjOBJ_BODY, "objname": ball.name, "reftype": kinds.mjOBJ_XBODY, "refname": body.links[0]}
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=_NET_FORCE, **ends)
    model = spec.compile()
    padded = [body.parts.get(model.body(link).name) == ARMS for link in model.geom_bodyid]
    # MuJoCo's stiffness is for each kilogram that a contact has to move, which is most for the upper arm.
    pad = min(body.rig.body.pad_stiffness * model.body_invweight0[model.geom_bodyid[padded], 0].min(), TICK**-2)
    model.geom_solref[padded] = -pad, -min(pad * PAD_DAMPING, 1 / TICK)
    return model, [*(part for _, part in feelers), _BALL]


class MujocoEngine:
    """See `Engine`."""

    def __init__(self, body: Body, ball_radius: float, size: int) -> None:
        self._model, parts = _stage(body, ball_radius)
        self._data = mujoco.MjData(self._model)
        self._parts = np.array(parts)
        places = [self._model.joint(body.names[slot]).id - 1 if slot in body.names else 0 for slot in range(SLOTS)]
        self._map = Map.one(joints=len(body.names), places=places, signs=body.signs, rests=body.rests)
        self._vectors = np.zeros((size, mujoco.mj_stateSize(self._model, _KEPT)))
        self._felt = np.zeros((size, self._model.nsensordata))
        self._trunk, self._floor = self._model.body(body.heaviest).id, self._model.geom("floor").id
        self._trunk_mass = float(self._model.body_mass[self._trunk])
        self._builds = [(self._trunk_mass, GRIP)] * size
        self._repeater = Repeater()

    def place(self, row: int, state: Any, build: Any) -> None:
        self._vectors[row] = 0
        self._builds[row] = self._trunk_mass + float(build["payload"]), float(build["grip"])

    def step(self, rows: Indices, states: Rows[State]) -> None:
        model = self._model
        data = self._data
        vectors = self._vectors
        felt = self._felt
        masses = model.body_mass
        frictions = model.geom_friction
        sensors = data.sensordata
        self._repeater.call(_pack, rows, states, self._map, vectors)
        for row in rows.tolist():
            masses[self._trunk], frictions[self._floor, 0] = self._builds[row]
            vector = vectors[row]
            mujoco.mj_setState(model, data, vector, _KEPT)
            mujoco.mj_step(model, data)
            mujoco.mj_getState(model, data, vector, _KEPT)
            felt[row] = sensors
        self._repeater.call(_unpack, rows, states, self._map, vectors, felt, self._parts)

    def close(self) -> None:
        return
