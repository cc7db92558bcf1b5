"""Running policies and scoring them: in simulation, on a robot, and over a recording."""
