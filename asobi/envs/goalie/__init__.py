"""The goalie: a humanoid that dives for a ball. `Goalie` chooses a move, and `GoalieDive` drives every joint.

options, layouts, state             what a user, a policy and a world exchange with a task
task                                the two tasks, which call scenario, observations and rules
fast, sensor_model                  `Goalie`'s fast world, which looks each move up in the motion_table
physics_world, scene, engine        the worlds with physics, in mujoco_engine or bullet_engine
body, urdf, urdf_checks             the robot that a rig describes
fall_metrics                        how fast and how hard it falls
bullet, camera_model, perception    the PyBullet world, its rendered frames, and finding the ball in them
render_2d, field_texture            the diagram, and the picture of the field that the camera sees
"""
