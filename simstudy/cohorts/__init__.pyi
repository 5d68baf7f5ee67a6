# Written by `make generated`.
from simstudy.cohorts.displayed import Validation as Validation
from simstudy.cohorts.mimic import Mimicry as Mimicry
from simstudy.cohorts.nomogram import Nomogram as Nomogram
from simstudy.cohorts.validation import validate as validate

__all__ = ['Mimicry', 'Nomogram', 'Validation', 'validate']
