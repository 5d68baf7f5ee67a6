"""Real cohorts: validating models on one, and writing a study that resembles one."""

from simstudy.lazy import lazy_names

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "validate": "cohorts.validation:validate",
        "Validation": "cohorts.displayed:Validation",
        "Nomogram": "cohorts.nomogram:Nomogram",
        "Mimicry": "cohorts.mimic:Mimicry",
    },
)
