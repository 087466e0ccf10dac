"""Training: the loop, the losses and the recipes."""
