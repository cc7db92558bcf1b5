"""The ping-pong robot playing whole rallies, with a camera for the player's face and trackers for their skeleton."""
