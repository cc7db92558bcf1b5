"""What the `asobi rig` commands share: device checks, commissioning and calibration."""
