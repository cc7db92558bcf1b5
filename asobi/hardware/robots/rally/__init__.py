"""The ping-pong robot with a camera for the face and streams of skeletons, playing whole rallies."""
