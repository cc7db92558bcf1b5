"""The tag robot: a wheeled base with two foam arms, which feel a touch by their servos' load."""
