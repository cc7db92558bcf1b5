"""Device drivers. They report in SI units, and raise `Fault` rather than return a doubtful reading.

To add a device, start with `interface.py`.
"""
