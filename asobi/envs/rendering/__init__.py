"""Drawing code that the games share.

- `canvas` draws 2D diagrams with OpenCV, and `scan_plot` is the diagram of a lidar's scans.
- `renderer` draws 3D pictures with PyBullet, and `visuals` has the models of people and of a wheeled base for it.
- `scene_camera` gives a world its captioned 3D pictures.
- `camera_noise` adds a real camera's errors to a rendered image.
"""
