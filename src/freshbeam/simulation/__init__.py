"""A street with a base station, written as a DeepSense download."""
