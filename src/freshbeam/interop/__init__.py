"""A recording for your own training loop: as a torch Dataset, or a Gymnasium environment."""
