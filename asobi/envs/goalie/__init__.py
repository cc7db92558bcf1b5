"""The goalie: a humanoid that dives for a ball. `Goalie` chooses a move, and `GoalieDive` drives every joint.

options, layouts, state             what a user, a policy and a world exchange with a task
task                                the two tasks, which call scenario, observations and rules
fast, sensor_model, ball_contact    `Goalie`'s fast world, which looks each move up in the motion_table
physics_world, scene, engine        the worlds with physics, in mujoco_engine or bullet_engine
body, urdf, urdf_checks, variation  the robot that a rig describes, and how an episode's differs from it
anatomy, new_rig, rig_picture       working out a rig from a URDF
fall_metrics, get_up                how fast and how hard it falls, and getting up again
bullet, camera_model, perception    the PyBullet world, its rendered frames, and finding the ball in them
render_2d, meshes, field_texture    the picture of an episode, and that of the field which the camera sees
"""
