"""The goalie paper's whole save: the jump decision, and then the keyframes of section IV or the squat."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np

from asobi.baselines.controller import Controller, Search
from asobi.baselines.jump_rule import Ball, JumpParameters, JumpRule, Rule, decide, move_for, papers_parameters
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows, Single
from asobi.envs.goalie.motion_table import motions_of
from asobi.envs.goalie.state import HOLD, MOVES, RIGHT, PerJoint
from asobi.physics.humanoid import JOINTS, ROLES, Motion, play
from asobi.rigs.keyframes import GROUPS, LONGEST, Keyframes

EARLIER, LATER = 0.2, 0.2  # s by which a search may move a keyframe
SWING = 50.0  # degrees by which it may change an angle


class Constants(Record):
    rule: Rule
    motions: Annotated[Rows[Motion], len(MOVES)]
    low: PerJoint
    halt: PerJoint
    high: PerJoint


class View(Record):
    ball: Ball
    made: Single
    since: Single
    contact: Single


class SaveState(Record):
    move: int
    goals: PerJoint


@kernel
def save(view: View, constants: Constants, state: SaveState, action: Floats) -> None:
    if not view.made:
        state.move = decide(view.ball, constants.rule)
    elif state.move == HOLD:  # somebody else has decided, as a pupil who imitates this may
        state.move = move_for(view.contact, constants.rule)
    limp = play(constants.motions[state.move], view.since + 1e-4, state.move == RIGHT, state.goals)
    action[0], action[1] = -1.0 if state.move == HOLD else 1.0, 1.0 if limp else -1.0
    for joint in range(JOINTS):
        change = state.goals[joint] - constants.halt[joint]
        room = abs((constants.high[joint] if change > 0 else constants.low[joint]) - constants.halt[joint])
        action[2 + joint] = change / room if room else 0.0


@kernel
def _save_all(views: Rows[View], constants: Rows[Constants], states: Rows[SaveState], actions: Floats) -> None:
    for row in range(len(views)):
        save(views[row], constants[0], states[row], actions[row])


def _numbers(task: Any) -> Iterator[tuple[str, float, Search | None]]:
    """Every time and angle of the dive and the squat, with the range in which to search it."""
    body, limits = task.rehearsal.body, dict(zip(ROLES, np.degrees(task.rehearsal.body.limits).tolist(), strict=True))
    if "left_shoulder_roll" not in body.rig.joints.present:
        limits["left_shoulder_roll"] = limits["right_shoulder_roll"] = limits["left_shoulder_pitch"]
    for motion in ("dive", "squat"):
        for name, frame in getattr(task.rehearsal.keyframes, motion).items():
            yield (
                f"{motion}.{name}.at",
                frame.at,
                Search(max(frame.at - EARLIER, 0), min(frame.at + LATER, LONGEST - frame.over)) if frame.at else None,
            )
            for group, (side, *_) in GROUPS.items():
                for part, angle in getattr(frame, group).items():
                    low, high = limits[side + part]
                    middle = min(max(angle, low), high)
                    span = Search(max(low, middle - SWING), min(high, middle + SWING)) if low < high else None
                    yield f"{motion}.{name}.{group}.{part}", angle, span


class KeyframeSave(Controller):
    """Its parameters are the jump rule's, and the numbers in the rig's keyframes, such as `dive.extend.at`."""

    parameters_type = JumpParameters
    constants_type = Constants
    view_type = View
    view_fields = (*JumpRule.view_fields, "decision.made", "decision.since", "forecast.contact")
    state_type = SaveState
    trial_episodes = 64
    keyframes: Keyframes

    def _parameters_for(self, task: Any) -> type[Keywords]:
        return papers_parameters(
            task, **{name: (Annotated[float, span], value) for name, value, span in _numbers(task)}
        )

    def _constant_values(self, task: Any) -> Mapping[str, Any]:
        values, settings = dict(self.parameters), task.settings[0]
        self.keyframes = task.rehearsal.keyframes.with_values(
            {name: one for name, one in values.items() if "." in name}
        )
        motions = motions_of(self.keyframes, task.rehearsal.body)
        return {"rule": values, "motions": motions, **{end: settings[end] for end in ("low", "halt", "high")}}

    def readable(self) -> str:
        return self.keyframes.text()

    def _act(self, views: Rows[View], constants: Rows[Constants], states: Rows[SaveState], actions: Floats) -> None:
        _save_all(views, constants, states, actions)
