"""The default model: what is learnt of a site, and one belief about a user in it."""
