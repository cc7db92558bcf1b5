"""Running on a robot: drivers, their emulators, and the safety supervisor."""
