"""Darumasan, or red light, green light, with the robot as "it".

There are three environments: the judge of one freeze, the approach to a player, and the whole game. "The paper" in this
package is "Realization of a Robot System That Plays 'Darumasan-Ga-Koronda' Game with Humans".

    options, layouts, state          what a user, a policy and a world exchange with a task
    task                             the three tasks, which call the modules below
    state_machine, approach_state    what the robot knows, and how an action becomes a command
    observations                     fills the observations from what the robot knows
    rules, rewards                   the referee, who sees the truth, and the reward terms and metrics
    scenario                         samples the start of an episode
    people, freeze_behaviour         move the simulated players and the observer
    fast, sensor_model               the fast world and its lidar, with the shapes in body_geometry
    bullet, perception               the PyBullet world, and the perception that it shares with the robot
    render_2d, render_3d             the pictures
"""
