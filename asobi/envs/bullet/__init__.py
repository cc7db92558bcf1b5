"""What PyBullet scenes share: the engine, a wheeled base, a lidar, human figures, and a studio for pictures."""
