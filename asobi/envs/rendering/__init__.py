"""Drawing that the games share: 2D diagrams, PyBullet's 3D pictures, and a camera's noise."""
