"""Finding and tracking people in 2D lidar scans."""
