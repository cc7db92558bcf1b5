"""Drivers of Dynamixel servos, through dynamixel-sdk. Addresses, units and motor figures are from ROBOTIS's e-Manual.

`Servos` drives the servos on one bus. `CompensatedServos` lets them move fast under a low torque limit, and `Humanoid`
adds the OP3's OpenCR board.
"""

from asobi.hardware.devices.dynamixel.compensated import CompensatedServos
from asobi.hardware.devices.dynamixel.humanoid import Humanoid
from asobi.hardware.devices.dynamixel.servos import Servos

__all__ = ["CompensatedServos", "Humanoid", "Servos"]
