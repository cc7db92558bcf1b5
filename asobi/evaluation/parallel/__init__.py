"""Running many tasks at once, in local processes or on a Ray cluster. A task here is one call of a function."""
