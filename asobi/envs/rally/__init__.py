"""`PingPongRally-v0`: five minutes of rallies with one player, as in section 3 of the FORPHEUS paper (the Meta-AI).

One step is an exchange: the robot returns a ball, and the player tries to return it. The action chooses the speed and
the direction of the robot's return, and the reward is for how the player feels. Start reading at `task`.
"""
