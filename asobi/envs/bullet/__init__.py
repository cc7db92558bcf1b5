"""What the games' PyBullet worlds share, from the bottom up.

- `client` loads PyBullet, and `engine` has every call that simulates with it.
- `wheeled_base`, `lidar` and `human_figures` are the things in a scene.
- `wheeled_scene` is the base class of a scene with a wheeled robot among people.
- `world` is the base class of a `World` that runs one such scene for each environment.

Pictures are drawn in a separate simulation, by `asobi.envs.rendering`.
"""
