"""Running many jobs at once, in local processes or on a Ray cluster."""
