"""An emulated OP3 bus with massless joints and a fake trunk, which runs in lock step with its driver."""

import numpy as np
from scipy.spatial.transform import Rotation

from asobi.hardware.devices.dynamixel import Humanoid
from asobi.hardware.devices.interface import JointGoal
from asobi.hardware.emulators.dynamixel import HumanoidEmulator
from asobi.rigs.parts import Servo
from tests.support.servo_bus import ServoBusHarness

G = 9.80665
OP3 = {f"joint {id}": Servo(id=id, model="XM430-W350") for id in range(1, 21)}
POSE = [JointGoal(id / 20, 4.1) for id in range(1, 21)]
RELAXED = [JointGoal(0.0, 0.0)] * 20


class Trunk:
    def __init__(self):
        self.turn_rate = np.zeros(3)
        self.lean(0, 0)

    def lean(self, roll, pitch, yaw=0):
        """Hold the trunk still at these angles, in degrees."""
        self.rotation = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_matrix()
        self.force = self.rotation.T @ [0, 0, G]

    def inertial(self):
        return np.array(self.turn_rate), np.array(self.force), self.rotation


class HumanoidHarness(ServoBusHarness):
    period = 0.02
    pose = POSE

    def __init__(self, servos=OP3, baud=2_000_000, **keywords):
        self.trunk = Trunk()
        super().__init__(servos, 2, baud, lambda line, joints: HumanoidEmulator(line, joints, self.trunk, **keywords))
        self.board = self.emulator.board

    def connect(self, servos=None, **keywords):
        self.driver = Humanoid("body", self.line, servos or self.rig, self.period, self.clock, **keywords)
        self.callback(self.driver.close)
        return self.driver

    @property
    def torques(self):
        return [joint.max_torque for joint in self.joints]
