"""What happens in a slot. NumPy and Pillow only: training and serving share all of it."""
