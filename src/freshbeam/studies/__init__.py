"""Many fits, compared: definitions, the runner and the report."""
