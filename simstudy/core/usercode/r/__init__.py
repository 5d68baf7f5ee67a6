"""The user's R code, run by one persistent `Rscript` for each process."""
