"""The reports of `asobi perceive`, and the model fits of `asobi fit`."""
