"""The tag robot: its devices put together, its emulation, its world, and its checks."""
