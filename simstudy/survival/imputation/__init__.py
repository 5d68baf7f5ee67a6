"""Multiple imputation of covariates, and Rubin's rules."""
