"""The P of ADEMP: measures with their Monte Carlo standard errors."""
