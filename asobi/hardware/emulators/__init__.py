"""Emulators of devices. Each speaks its device's protocol to the real driver, and moves or reads a simulated body.

To add a device, start with `interface.py`.
"""
