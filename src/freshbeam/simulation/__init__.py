"""Simulated sites: a street, a drone and a room, in memory or written as a recording."""
