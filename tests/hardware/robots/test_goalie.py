"""The goalie on emulated devices, and in a team's own software."""

import json
import runpy
import sys
from contextlib import ExitStack, closing
from math import radians
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.baselines.goalie import recorded_tracks
from asobi.core.seeds import training_seed
from asobi.envs.goalie.options import GoalieOptions
from asobi.envs.goalie.scenario import ball_at
from asobi.envs.goalie.state import HOLD, LEFT, RIGHT, SQUAT
from asobi.hardware.devices.interface import Fault
from asobi.hardware.emulators.dynamixel.packets import Instruction
from asobi.hardware.robots.goalie import emulated_setup, robot_type
from asobi.hardware.robots.goalie.calibration import calibrate_aim
from asobi.hardware.robots.goalie.emulation import GoalieEmulation
from asobi.hardware.robots.goalie.robot import GETTING_UP, PLACE_THE_BALL, STAND_IT_UP, TAKE_HOLD, connectors
from asobi.hardware.robots.goalie.subsystems import SLOW_SPEED, JointCommand
from asobi.hardware.robots.goalie.world import shot_is_over
from asobi.physics.humanoid import JOINT_ROLES, JOINTS
from asobi.policies.file import read_contents
from asobi.rigs.file import read_rig, update_rig
from asobi.rigs.goalie import GoalieRig
from tests.support import ROOT
from tests.support.fault_injection import FakeOperator
from tests.support.goalie_faults import fault_cases, measure_going_limp
from tests.support.helpers import commissioned, field

SEED = training_seed(0, "dev")  # a shot that needs a dive
NEAR = {"distance": 2.0, "speed": 2.5}
BRIEF = {**NEAR, "linger": 0.8}
OWN_MOTOR = {"joints": {"head_pan": {"model": "neck"}}, "motors": {"neck": {"stall_torque": 2, "free_speed": 60}}}
FAULTS = dict(fault_cases())


class Operator(FakeOperator):
    """Notes each question, and whether the robot was limp at it."""

    def __init__(self):
        self.asked = []

    def confirm(self, request):
        self.emulation.clock.sleep(0.005)  # for what is on the wire
        self.asked.append((request.removesuffix(" Hold G to run."), self.emulation.simulated_robot.limp))


@pytest.fixture
def make():
    """An environment on emulated devices, and its world, which has the `Operator` as its `keys`."""

    def make(env_id="Goalie-v0", **options):
        env = gym.make(f"asobi/{env_id}", backend="robot", emulate=True, operator=(keys := Operator()), **options)
        world = exits.enter_context(env).unwrapped.batch.world
        world.keys = keys
        keys.emulation = world.emulation
        return env, world

    with ExitStack() as exits:
        yield make


@pytest.fixture
def rig(cli, tmp_path):
    (tmp_path / "goalie.toml").write_text(cli("rig", "new", "goalie")[1], encoding="utf-8")
    return tmp_path / "goalie.toml"


def play(env, policy, seed=SEED):
    """`policy` is a name or a move. Returns the last `info`."""
    player = asobi.load_policy(policy, env) if isinstance(policy, str) else None
    observation = env.reset(seed=seed)[0]
    state = None
    ended = False
    while not ended:
        action, state = player.predict(observation, state) if player else (policy, None)
        observation, _, ended, _, info = env.step(action)
    return info


def angle(world, role):
    return world.emulation.simulated_robot.state["angles"][JOINT_ROLES.index(role)]


def test_the_emulated_robot_dives_as_the_bullet_one_does_and_is_left_limp(make):
    env, world = make("GoalieDive-v0", **BRIEF)
    emulated = play(env, "keyframes")
    with gym.make("asobi/GoalieDive-v0", backend="bullet", **BRIEF) as env:
        simulated = play(env, "keyframes")
    assert emulated["save"] == simulated["save"]
    assert emulated["dive_time"] == pytest.approx(simulated["dive_time"], abs=0.007)  # a tick of the physics
    assert emulated["reach"] == pytest.approx(simulated["reach"], abs=0.01)
    world.robot.clock.sleep(0.01)  # for what is on the wire
    assert world.emulation.simulated_robot.limp


@pytest.mark.parametrize(("env_id", "action"), [("Goalie-v0", SQUAT), ("GoalieDive-v0", [1, -1, *[0.1] * JOINTS])])
def test_a_move_takes_one_read_and_one_write_at_50_hz(make, env_id, action):
    env, world = make(env_id)
    env.reset(seed=SEED)
    env.step(action)
    before = world.emulation.bus.packet_counts.copy()
    steps = round(0.4 * env.metadata["render_fps"])
    for _ in range(steps):
        env.step(action)
    assert world.emulation.bus.packet_counts - before == {Instruction.BULK_READ: 20, Instruction.SYNC_WRITE: 20}


def test_nothing_moves_until_the_operator_confirms_and_then_slowly(make, monkeypatch):
    env, world = make()
    emulation = world.emulation
    knees = []
    halt = env.unwrapped.batch.task.motion_table.halt
    monkeypatch.setattr(emulation, "stand_up", lambda: GoalieEmulation.stand_up(emulation, 0.7 * halt))
    emulation.clock.every(0.1, lambda: knees.append((len(world.keys.asked), angle(world, "left_knee"))))
    env.reset(seed=SEED)
    assert world.keys.asked == [(STAND_IT_UP, True), (PLACE_THE_BALL, False)]
    rates = np.diff([knee for asked, knee in knees if asked == 1]) / 0.1
    assert rates.max() == pytest.approx(SLOW_SPEED, rel=0.25) and rates.min() >= 0


def test_a_joint_that_is_held_back_on_the_way_to_the_halt_pose_makes_the_robot_limp(make, monkeypatch):
    env, world = make()
    emulation = world.emulation
    knee = JOINT_ROLES.index("left_knee")
    monkeypatch.setattr(emulation, "stand_up", lambda: GoalieEmulation.stand_up(emulation, np.zeros(JOINTS)))
    monkeypatch.setattr(emulation.simulated_robot.joints[knee][1], "state", lambda: (0.0, 0.0, 0.0))
    with pytest.raises(Fault, match=r"left_knee is 2\d° from its goal"):
        env.reset(seed=SEED)
    emulation.clock.sleep(0.01)
    assert emulation.simulated_robot.limp


def test_goals_never_pass_the_joints_limits(make):
    env, world = make()
    env.reset(seed=SEED)
    world.robot.submit(JointCommand(np.full(JOINTS, 3.0), np.inf))
    world.robot.clock.sleep(0.01)
    assert world.emulation.simulated_robot.drives["goal"][JOINT_ROLES.index("left_knee")] == pytest.approx(
        radians(126), abs=0.002
    )


def test_the_first_command_of_an_episode_has_five_seconds(make):
    env, world = make()
    env.reset(seed=SEED)
    world.emulation.simulated_robot.held, world.emulation.render_frame = (
        True,
        None,
    )  # which spares the physics and the pictures
    world.robot.clock.sleep(4.8)
    assert not world.emulation.simulated_robot.limp
    world.robot.clock.sleep(0.3)
    assert world.emulation.simulated_robot.limp


def test_a_robot_on_its_feet_stays_up_between_shots_and_asks_to_be_held_at_the_end(make):
    env, world = make(speed=0.1)
    play(env, HOLD), play(env, HOLD)
    env.close()
    assert world.keys.asked == [
        (STAND_IT_UP, True),
        (PLACE_THE_BALL, False),
        (PLACE_THE_BALL, False),
        (TAKE_HOLD, False),
    ]
    assert world.emulation.simulated_robot.limp


def test_a_robot_that_is_left_standing_by_goes_limp(make):
    env, world = make(speed=0.1)
    play(env, HOLD)
    world.emulation.simulated_robot.held = True  # which spares the physics
    world.robot.clock.sleep(5.1)
    assert world.emulation.simulated_robot.limp and world.robot.supervisor.fault.source == "policy"


def knock_over_and_stand_up(emulation):
    emulation.simulated_robot.held = True
    for roll in (1.2, 0.0):
        emulation.simulated_robot.state["trunk"]["quaternion"] = np.cos(roll / 2), np.sin(roll / 2), 0, 0
        emulation.clock.sleep(0.2)
        assert emulation.simulated_robot.limp


def test_a_robot_that_is_knocked_over_before_a_shot_is_stood_up_again(make):
    env, world = make()
    confirm = world.keys.confirm

    def clumsily(request):
        confirm(request)
        if len(world.keys.asked) == 2:
            knock_over_and_stand_up(world.emulation)

    world.keys.confirm = clumsily
    env.reset(seed=SEED)
    assert world.keys.asked == [(STAND_IT_UP, True), (PLACE_THE_BALL, False)] * 2


def test_a_robot_that_is_knocked_over_between_shots_asks_to_be_stood_up(make):
    env, world = make()
    env.reset(seed=SEED)
    world.finish()
    knock_over_and_stand_up(world.emulation)
    world.robot.clock.every(3.0, lambda: pytest.fail("it waits for ever"))
    env.reset(seed=SEED)
    assert world.keys.asked[2:] == [(STAND_IT_UP, True), (PLACE_THE_BALL, False)]


def with_get_up(folder, frames):
    """A rig whose keyframes have only these frames for getting up."""
    text = GoalieRig().read_keyframes().with_get_up({}).text() + frames
    (folder / "own.toml").write_text(text, encoding="utf-8")
    return {"body": {"keyframes": str(folder / "own.toml")}}


def test_after_a_dive_it_stays_limp_until_the_imu_has_it_upright(make, monkeypatch, tmp_path):
    env, world = make(rig=with_get_up(tmp_path, ""), **BRIEF)
    play(env, LEFT)
    with monkeypatch.context() as patch:
        patch.setattr(world.emulation, "stand_up", lambda: None)
        with pytest.raises(Fault, match="from upright"):
            env.reset()
    assert [limp for _, limp in world.keys.asked[2:]] == [True] * 3 and world.emulation.simulated_robot.limp
    env.reset()
    assert not world.emulation.simulated_robot.limp


@pytest.mark.parametrize(("move", "lower", "rises"), [(LEFT, "left", True), (RIGHT, "right", False)])
def test_it_gets_up_from_the_side_that_it_lies_on_and_checks_the_result(make, tmp_path, move, lower, rises):
    push = "\n[get_up.push]\nat = 0.0\nover = 0.1\nyielding = { hip_yaw = -33 }\n"
    env, world = make(rig=with_get_up(tmp_path, push), **BRIEF)
    emulation = world.emulation
    turned = set()
    play(env, move)

    def watch():  # these keyframes get nobody up, so the robot is lifted if it is to succeed
        for side in ("left", "right"):
            goal = emulation.simulated_robot.drives["goal"][JOINT_ROLES.index(f"{side}_hip_yaw")]
            if not turned and abs(goal - radians(-33)) < 0.002:
                turned.add(side)
                if rises:
                    emulation.stand_up(emulation.simulated_robot.drives["goal"])

    emulation.clock.every(0.02, watch)
    env.reset()
    assert turned == {lower}
    assert world.keys.asked[2:] == [(GETTING_UP, True), *[(STAND_IT_UP, True)] * (not rises), (PLACE_THE_BALL, False)]


def test_a_joint_that_is_blocked_while_it_gets_up_makes_it_go_limp(make, tmp_path):
    frames = "\n[get_up.turn]\nat = 0.0\nover = 0.5\nhead = { head_pan = 80 }\n[get_up.rest]\nat = 4\nrelax = true\n"
    env, world = make(rig=with_get_up(tmp_path, frames), **BRIEF)
    simulated = world.emulation.simulated_robot
    play(env, LEFT)
    [neck] = [joint for servo, joint in simulated.joints if servo.id == GoalieRig().joints.head_pan.id]
    hold = neck.hold
    neck.hold = lambda angle, stiffness, max_torque: hold(0.0, stiffness, max_torque)
    started = world.robot.clock.now()
    asked_at = []
    world.robot.get_ready(lambda: (asked_at.append(world.robot.clock.now()), world.emulation.stand_up()))
    assert 1 < asked_at[0] - started < 2.5 and world.keys.asked[2:] == [(GETTING_UP, True), (STAND_IT_UP, True)]


def test_it_does_not_get_up_under_a_speed_cap(make):
    env, world = make(speed_cap=5.0, **BRIEF)
    play(env, LEFT)
    env.reset()
    assert world.keys.asked[2:] == [(STAND_IT_UP, True), (PLACE_THE_BALL, False)]


def test_a_dry_run_never_plays_the_keyframes_for_getting_up(make):
    env, world = make(dry_run=True)
    env.reset(seed=SEED)
    world.emulation.simulated_robot.held = True
    world.emulation.simulated_robot.state["trunk"]["quaternion"] = np.cos(0.6), np.sin(0.6), 0, 0
    world.robot.clock.sleep(0.1)
    env.reset(seed=SEED)
    assert world.keys.asked[2:] == [(STAND_IT_UP, True), (PLACE_THE_BALL, False)]


def test_another_thread_never_sees_half_a_reading_of_the_joints(make, monkeypatch):
    env, world = make()
    env.reset(seed=SEED)
    limbs = world.robot.limbs
    knees = []
    joints = limbs.joints

    class Interrupted(list):
        def __iter__(self):
            knees.append(limbs.angles[JOINT_ROLES.index("left_knee")])
            return super().__iter__()

    monkeypatch.setattr(limbs.servos, "read", lambda: Interrupted(joints))
    world.robot.read_joints()
    assert knees and knees == pytest.approx([angle(world, "left_knee")] * len(knees), abs=0.01)


def test_without_the_hold_key_it_does_not_dive_and_letting_go_in_a_dive_makes_it_limp(make):
    env, world = make(rig={"safety": {"hold_to_run": True}})
    env.reset(seed=SEED)
    standing = world.emulation.simulated_robot.drives.copy()
    for world.keys.held in (False, False, True, True, True):
        env.step(LEFT)
    assert (world.emulation.simulated_robot.drives == standing).all() and "hold-to-run" in world.remarks()[1]
    env.reset()
    env.step(LEFT)
    world.keys.held = False
    with pytest.raises(Fault, match="operator: let go"):
        env.step(LEFT)
    world.robot.clock.sleep(0.01)
    assert world.emulation.simulated_robot.limp


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_makes_it_limp_in_time_and_is_named(make, name):
    outcome = measure_going_limp(make()[0], HOLD, FAULTS[name])
    assert outcome.message.startswith(f"{FAULTS[name].source}: ")
    assert outcome.limp and outcome.stop_delay <= 0.25


def test_a_flat_battery_is_refused_before_any_torque_and_a_dip_is_ridden_out(make):
    env, world = make()
    board = world.emulation.bus.board
    board.voltage = 10.4
    with pytest.raises(Fault, match=r"10\.4 V"):
        env.reset(seed=SEED)
    assert world.emulation.simulated_robot.limp
    board.voltage = 11.1
    env.reset(seed=SEED)
    for board.voltage in (10.0, 10.0, 11.1, 10.0, 10.0):
        env.step(HOLD)


def test_a_jittering_imu_does_not_kick_a_ball_that_lies_still(make):
    env, world = make(distance=2.5, speed=0.1)
    board = world.emulation.bus.board
    random = np.random.default_rng(0)
    world.emulation.clock.every(0.01, lambda: board.__setitem__("pitch_offset", int(random.integers(-1, 2))))
    env.reset(seed=SEED)
    speeds = [abs(field(env, env.step(HOLD)[0], "ball.vx")) for _ in range(15)]
    assert 0 < max(speeds) < 0.25  # unsmoothed, 0.2° in two frames is 0.8 m/s


@pytest.mark.parametrize(
    ("env_id", "policy", "lifted"), [("Goalie-v0", SQUAT, [20, 20]), ("GoalieDive-v0", "keyframes", None)]
)
def test_a_dry_run_lifts_an_arm_and_logs_the_ball_after_the_decision(make, tmp_path, env_id, policy, lifted):
    env, world = make(env_id, dry_run=True, shots=tmp_path / "log.csv", **NEAR)
    task = env.unwrapped.batch.task
    info = play(env, policy)
    shot = task.scenarios[0]["shot"]
    lifted = lifted or ([70, 0] if shot["crossing"] > 0 else [0, 70])
    arms = [JOINT_ROLES.index(f"{side}_shoulder_roll") for side in ("left", "right")]
    change = np.degrees(world.emulation.simulated_robot.drives["goal"] - task.motion_table.halt)
    assert change[arms] == pytest.approx(lifted, abs=0.1) and np.abs(np.delete(change, arms)).max() < 0.1
    assert not info["reward_dive"] and not world.truth["fall"]["side"][0]
    [(times, places)] = recorded_tracks(tmp_path / "log.csv")
    assert times[-1] > task.estimates["decided_at"][0] + 0.3
    assert np.abs(places - [ball_at(shot, time)[0] for time in times]).max() < 0.12  # the aim is off


def test_logged_shots_give_a_separator_that_deploys_and_no_log_is_overwritten(cli, rig):
    Path("shots.csv").write_text("mine")
    shots = ("--set", "distance=2.6", "--set", "speed=2.4", "--set", "linger=0.5", "--set", "pixel_error=0")
    assert "shot 1 in shots-2.csv" in cli("deploy", rig, "jump-rule", "--emulate", "--dry-run", *shots)[2]
    assert Path("shots.csv").read_text() == "mine"
    fit = json.loads(
        cli("fit", "separator", *["shots-2.csv"] * 2, "--rig", rig, "--out", "own.safetensors", "--json")[1]
    )
    assert (fit["shots"], fit["accuracy"] > 0.9) == (2, True)
    assert read_contents(Path("own.safetensors"))[0].controller.parameters.items() > fit["parameters"].items()
    result = json.loads(cli("deploy", rig, "own.safetensors", "--emulate", "--json", *shots)[1])
    assert (result["env"], result["metrics"]["wrong_side"]["mean"]) == ("asobi/Goalie-v1", 0)


def test_the_separator_of_balls_that_never_slow_is_their_distance_in_a_second(cli):
    rows = [f"{v},{t:.3f},{4 - v * t:.4f},0\n" for v in (0.9, 1.7, 2.3, 3.1) for t in np.arange(0, 4 / v, 1 / 30)]
    Path("log.csv").write_text("shot,t,x,y\n" + "".join(rows))
    line = json.loads(cli("fit", "separator", "log.csv", "--json")[1])["parameters"]
    assert line == pytest.approx({"separator_speed": 0, "separator_slope": 1}, abs=0.06)


def test_fitting_never_overwrites_a_policy(cli):
    rows = [f"{v},{t:.3f},{4 - v * t:.4f},0\n" for v in (0.9, 3.1) for t in np.arange(0, 4 / v, 1 / 30)]
    Path("log.csv").write_text("shot,t,x,y\n" + "".join(rows))
    Path("mine.safetensors").write_text("a night's training")
    assert "mine.safetensors exists" in cli("fit", "separator", "log.csv", "--out", "mine.safetensors")[2]
    assert Path("mine.safetensors").read_text() == "a night's training"


def test_a_real_robot_ends_a_shot_by_itself_and_reports_nothing_that_it_cannot_know(monkeypatch, tmp_path):
    with (
        gym.make("asobi/Goalie-v0", **BRIEF) as model,
        closing(GoalieEmulation(task := model.unwrapped.batch.task)) as real,
    ):
        model.reset(seed=SEED)
        monkeypatch.setattr(robot_type, "connectors", lambda rig, clock: connectors(rig, clock, real.camera.open))
        options = {"rig": commissioned(real.rig, tmp_path), "clock": real.clock, "operator": FakeOperator(), **BRIEF}
        with gym.make("asobi/Goalie-v0", backend="robot", **options) as env:
            for move, dives in ((HOLD, 0), (LEFT, 1)):
                env.reset()
                real.load_scenario(task.scenarios, env.unwrapped.batch._keys[0])
                real.start_physics(real.clock.now())
                steps = [env.step(move if step > 20 else HOLD) for step in range(75)]
                ended = [step[2] for step in steps].index(True)
                assert ended > 30 and set(steps[ended][4]) == {"reward_dive"}
                assert sum(step[1] for step in steps[: ended + 1]) == -0.02 * dives


def test_a_ball_that_only_jitters_has_not_been_kicked():
    jitter = [(frame / 30, 3 + 0.1 * (-1) ** frame + 0j) for frame in range(90)]
    assert not shot_is_over(jitter, 5.0)
    kicked = [*jitter, (3.0, 2.5 + 0j), (3.1, 2.0 + 0j)]
    assert [shot_is_over(kicked, time) for time in (4.0, 4.2)] == [False, True]


@pytest.mark.parametrize("policy", ["jump-rule", "keyframes"])
def test_a_replay_finds_the_ball_again_and_gives_the_recorded_commands(cli, make, policy):
    env, _ = make("Goalie-v0" if policy == "jump-rule" else "GoalieDive-v0", record="run.mcap", **BRIEF)
    play(env, policy)
    env.close()
    steps = [json.loads(line) for line in cli("replay", "run.mcap", policy, "--json")[1].splitlines()]
    assert all(step["command"] == step["recorded"] for step in steps[:-1]) and steps[-2]["recorded"]["moving"]
    assert next(abs(complex(*step["ball"].values())) for step in steps if step["ball"]) == pytest.approx(2, abs=0.1)
    *_, recorded, replayed = (
        cell.strip() for cell in cli("replay", "run.mcap", policy)[1].split("|")[-8:] if " at " in cell
    )
    assert recorded == replayed


def test_check_finds_both_devices_and_a_wrong_sign_of_the_imu(cli, rig):
    status, output, _ = cli("rig", "check", rig, "--emulate")
    assert (status, "20 servos" in output, "a ball is at pixel" in output) == (0, True, True)
    wrong = GoalieRig.check({"bus": {"tilt_signs": (1, -1)}})
    with closing(GoalieEmulation(robot_type._default_task(GoalieRig()), believed=wrong)) as emulation:
        emulation.simulated_robot.state["trunk"]["quaternion"] = np.cos(0.2), np.sin(0.2), 0, 0
        bus, camera = robot_type.GoalieRobotType().inspect(emulation.rig, emulation.clock, emulation)
        assert (bus.ok, "reverse the sign of its roll" in bus.detail, camera.ok) == (False, True, True)
        assert emulation.simulated_robot.limp


def test_calibration_finds_the_offsets_and_changes_nothing_else_in_the_rig(cli, rig, monkeypatch):
    rig.write_text(rig.read_text("utf-8").replace("sign = 1, offset = 0", "sign = -1, offset = 5", 1), encoding="utf-8")
    true = emulated_setup.miscalibrated(read_rig(rig), "offsets")
    before = rig.read_text("utf-8")
    calibrate = robot_type.GoalieRobotType().calibrate
    monkeypatch.setattr(
        robot_type.GoalieRobotType, "calibrate", lambda _, rig, part, emulate: calibrate(rig, part, True)
    )
    assert "joints.left_knee.offset = " in cli("rig", "calibrate", rig, "offsets")[1]
    for role, joint in read_rig(rig).joints.present.items():
        assert joint.offset == pytest.approx(getattr(true.joints, role).offset, abs=0.05)  # half a servo's step
    assert len(set(rig.read_text("utf-8").splitlines()) - set(before.splitlines())) == JOINTS


def test_a_limb_in_the_wrong_pose_is_not_taken_for_an_offset(cli, rig, monkeypatch):
    monkeypatch.setattr(emulated_setup, "OFFSET_ERRORS", (0.0, 80.0))
    assert "left_shoulder_roll is 80° from its rest pose" in cli("rig", "calibrate", rig, "offsets", "--emulate")[2]


def test_calibration_finds_the_lens_and_the_cameras_aim(cli, rig):
    found = json.loads(cli("rig", "calibrate", rig, "camera", "--emulate", "--json")[1])["settings"]["camera"]
    true = emulated_setup.miscalibrated(GoalieRig(), "camera").camera
    for name, tolerance in {"focal_length": 1.5, "centre": 1, "distortion": 0.01, "turned": 0.15}.items():
        assert found[name] == pytest.approx(getattr(true, name), abs=tolerance)
    assert found["pixel_error"] == pytest.approx(GoalieOptions().pixel_error, rel=0.3)  # the emulated camera's


@pytest.mark.parametrize("shake", [1, 4])
def test_calibration_measures_how_much_a_still_ball_shakes_and_refuses_one_that_moves(make, shake):
    env, world = make()
    emulation = world.emulation
    task = env.unwrapped.batch.task
    world.robot.get_ready()
    emulated_setup.place_ball(emulation, emulated_setup.BALL_DISTANCE)
    still = emulation.render_frame(0.0)
    emulation.render_frame = lambda time: np.roll(still, shake * (-1) ** round(30 * time), axis=0)
    with pytest.raises(asobi.AsobiError, match=r"strays by 4\.\d pixels") if shake == 4 else ExitStack():
        aim = calibrate_aim(world.robot, task.rig.camera.lens, emulated_setup.BALL_DISTANCE, task.ball_radius)
        assert aim.pixel_error == pytest.approx(shake, rel=0.1)


def test_another_body_deploys_from_its_rig_alone(make):
    env, world = make(rig=ROOT / "examples/tall_goalie/rig.toml", linger=1.5, **NEAR)
    play(env, RIGHT)
    assert world.truth["fall"]["side"][0] == -1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("deploy goalie.toml keyframes", "no bus.port, camera.source"),
        ("deploy goalie.toml keyframes --emulate --shots new.csv", "only in a dry run"),
        ("deploy goalie.toml keyframes --emulate --dry-run --shots goalie.toml", "goalie.toml exists"),
        ("rig calibrate goalie.toml offsets", "no bus.port;"),
        ("rig calibrate goalie.toml cameras --emulate", "did you mean 'camera'"),
        ("fit separator none.csv", "none.csv: No such file"),
        ("fit separator goalie.toml --out goalie.toml", "ends in .safetensors"),
        ("fit separator goalie.toml --env Tag-v0", "is the goalie's"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(cli, rig, words, cause):
    status, output, error = cli(*words.split())
    assert (status, output, error.count("\n"), list(rig.parent.iterdir())) == (2, "", 1, [rig])
    assert cause in error


@pytest.mark.parametrize("flags", [[], ["--emulate"]], ids=["real", "emulated"])
@pytest.mark.parametrize(
    "words",
    [
        "deploy goalie.toml keyframes",
        "rig check goalie.toml",
        "rig commission goalie.toml --again",
        "rig calibrate goalie.toml offsets",
        "rig calibrate goalie.toml camera",
    ],
)
def test_a_motor_that_is_no_dynamixel_is_refused_before_any_device_is_needed(cli, rig, words, flags):
    update_rig(rig, OWN_MOTOR)
    status, output, error = cli(*words.split(), *flags)
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert "head_pan has the motor 'neck', which is no Dynamixel" in error


def test_a_motor_that_is_no_dynamixel_works_in_simulation_and_in_a_keeper(rig):
    update_rig(rig, OWN_MOTOR)
    result = asobi.evaluate("Goalie-v1", "jump-rule", 2, rig=rig)
    assert result.options["rig"]["motors"]["neck"]["stall_torque"] == 2
    assert "head_pan" in asobi.Keeper("Goalie-v1", "jump-rule", rig=rig).step(0.0, ball=None).goals


def test_a_dynamixel_on_four_cells_is_still_driven_and_has_that_torque_in_the_scene(make):
    rig = {
        "joints": {"head_pan": {"model": "MX-106(2.0)"}},
        "motors": {"MX-106(2.0)": {"stall_torque": 10.0, "free_speed": 55}},  # from ROBOTIS, at 14.8 V
        "bus": {"low_battery": 14.0},
    }
    _, world = make(rig=rig)
    world.robot.get_ready()
    assert world.emulation.bus.servos[19]["model"] == 321
    assert world.emulation.simulated_robot.drives["max_torque"][JOINT_ROLES.index("head_pan")] == pytest.approx(10.0)


def test_a_real_dry_run_needs_an_operator_since_the_robot_stands(tmp_path):
    rig = {"bus": {"port": str(tmp_path / "bus")}, "camera": {"source": str(tmp_path / "camera")}}
    with pytest.raises(Fault, match="needs a terminal"):
        gym.make("asobi/Goalie-v0", backend="robot", rig=commissioned(GoalieRig.check(rig), tmp_path), dry_run=True)


@pytest.mark.parametrize(
    ("env_id", "lines"), [("Goalie-v0", "hold,dive left,limp"), ("GoalieDive-v0", "hold,move,limp")]
)
def test_the_example_of_a_teams_own_software_dives(capsys, monkeypatch, env_id, lines):
    monkeypatch.setattr(sys, "argv", ["own_software.py", env_id])
    runpy.run_path(str(ROOT / "examples/own_software.py"), run_name="__main__")
    assert [line.split("  ")[1] for line in capsys.readouterr().out.splitlines()][:3] == lines.split(",")


def test_a_keeper_speaks_the_urdfs_names_and_angles():
    seen = []

    class Watching:
        def predict(self, observation, state=None, episode_start=None, deterministic=True):
            seen.append(observation[0])
            return np.array([[1, -1, *[1] * JOINTS]]), None

    keeper = asobi.Keeper("GoalieDive-v0", Watching())
    env = gym.make("asobi/GoalieDive-v0")
    still = dict.fromkeys(keeper.halt, 0.0)
    save = keeper.step(
        1e9, (1e9 - 0.05, 2, 0.3), still | {"r_knee": -1.0}, still | {"r_knee": -2.0}, (0, 0, 1), (0, 0, 0)
    )
    names = ("angles.right_knee", "speeds.right_knee", "angles.left_shoulder_roll", "ball.x")
    assert [field(env, seen[-1], name) for name in names] == pytest.approx([1, 2, np.pi / 2, 2])  # arms out at zero
    assert (save.goals["l_knee"], save.goals["r_knee"]) == pytest.approx((radians(126), radians(-126)), abs=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": 0.0}, "must increase"),
        ({"ball": (0.9, 250.0, 30.0)}, "in metres"),
        ({"ball": (2.0, 2.5, 0.3)}, "no later than"),
        ({"ball": (2.5, 0.3)}, "three finite"),
        ({"speeds": {}}, "speeds has no finite value for the joint l_sho_pitch"),
        ({"up": (0, 0, 9.81)}, "unit vector"),
        ({"spin": None}, "spin must be"),
        ({"ball": (0.9, (2.5, 0.3))}, "three finite"),
        ({"angles": np.zeros(JOINTS)}, "angles has no finite value"),
        ({"angles": {"l_sho_pitch": None}}, "angles has no finite value"),
        ({"time": None}, "must increase"),
    ],
)
def test_a_keeper_refuses_bad_estimates_and_goes_on(change, cause):
    keeper = asobi.Keeper("GoalieDive-v0", "keyframes")
    good = {"ball": None, "angles": keeper.halt, "speeds": keeper.halt, "up": (0, 0, 1), "spin": (0, 0, 0)}
    keeper.step(0.0, **good)
    with pytest.raises(asobi.AsobiError, match=cause):
        keeper.step(**{"time": 1.0, **good, **change})
    assert keeper.step(1.0, **good) == (False, None, keeper.halt, False)
