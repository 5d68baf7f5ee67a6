"""What every other part shares: protocols, specifications, seeds and statuses."""
