"""The study: its specification, its scenarios, and running it."""
