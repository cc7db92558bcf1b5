"""Emulators of Dynamixel servos, written from ROBOTIS's e-Manual.

They share no code or table with the driver, so each checks the other.
"""

from asobi.hardware.emulators.dynamixel.bus import ServoBusEmulator
from asobi.hardware.emulators.dynamixel.opencr import HumanoidEmulator

__all__ = ["HumanoidEmulator", "ServoBusEmulator"]
