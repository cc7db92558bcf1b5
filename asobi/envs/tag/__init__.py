"""Tag: the robot is "it", and touches a player with one of two arms fixed to its sides."""
