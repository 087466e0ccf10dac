"""Networks, and their saved and exported forms."""
