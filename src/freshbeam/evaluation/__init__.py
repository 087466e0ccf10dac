"""Replaying a recording through a model, and scoring what was served."""
