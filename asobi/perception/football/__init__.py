"""Finding and tracking a football in camera frames."""
