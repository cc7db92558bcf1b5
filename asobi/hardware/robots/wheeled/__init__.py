"""What any game's robot needs if it has a wheeled base and a lidar. A game's own folder adds the rest."""
