"""`asobi tune`: searching for a controller's or a trainer's parameters."""
