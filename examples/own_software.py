"""A team's own software keeps goal with an asobi policy, and none of asobi's drivers.

    python examples/own_software.py [ENV] [POLICY]

`OurRobot` stands in for the team's vision and motion modules. Its ball rolls at the left of the goal, and its joints
are always at their goals.
"""

import argparse

import asobi

FRAME, LATENCY = 1 / 30, 0.05  # s


class OurRobot:
    def __init__(self, pose: dict[str, float]) -> None:
        self.time = 0.0
        self.angles = pose
        self.speeds = dict.fromkeys(pose, 0.0)
        self.up = (0.0, 0.0, 1.0)
        self.gyro = (0.0, 0.0, 0.0)

    def ball(self) -> tuple[float, float, float] | None:
        """When the newest frame was exposed, and the ball in it: metres out from the goal line, and to the left."""
        stamp = (self.time - LATENCY) // FRAME * FRAME
        x = 3.0 - 2.0 * max(stamp - 0.5, 0.0)
        return (stamp, x, 0.4) if x > 0.4 else None

    def send(self, goals: dict[str, float], limp: bool) -> None:
        self.angles = self.angles if limp else goals

    def wait(self, seconds: float) -> None:
        self.time += seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", nargs="?", default="GoalieDive-v1")
    parser.add_argument("policy", nargs="?", default="baseline")
    arguments = parser.parse_args()

    keeper = asobi.Keeper(arguments.env, arguments.policy)  # with rig="goalie.toml" for your own robot
    robot = OurRobot(keeper.halt)
    before = ""
    while robot.time < 3.0:
        save = keeper.step(robot.time, robot.ball(), robot.angles, robot.speeds, robot.up, robot.gyro)
        robot.send(save.goals, save.limp)  # or play your own motion for save.move
        doing = "limp" if save.limp else save.move or ("move" if save.decided else "hold")
        if doing != before:
            print(f"{robot.time:.2f} s  {doing}")
        before = doing
        robot.wait(keeper.period)


if __name__ == "__main__":
    main()
