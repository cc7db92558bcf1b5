"""The safety supervisor, and the limits that it enforces."""
