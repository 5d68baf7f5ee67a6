"""The parts of a study that resembles a cohort. `cohorts.mimic` puts them together."""
