"""Sensor data in, estimates out. Nothing here knows a simulator or a device."""

__all__: list[str] = []
