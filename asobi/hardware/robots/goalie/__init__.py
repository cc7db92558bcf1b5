"""The goalie on a robot: twenty servos and an IMU on one bus, and a camera."""
