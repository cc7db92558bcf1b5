"""The ping-pong robot: a racket that is commanded over ROS, two cameras for the ball, and one for the player."""
