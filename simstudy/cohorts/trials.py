"""The sets of patients on which predictions are judged, and how the predictions for each are made."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from simstudy.cohorts.models import Model
from simstudy.cohorts.patients import Patients, Prediction, take
from simstudy.core.fits import Fits, Status
from simstudy.core.seeds import Streams
from simstudy.metrics.resampling import k_folds, random_split

APPARENT, AVERAGED, CROSS_VALIDATED = "apparent", "bootstrap-averaged", "cross-validated"
SPLIT, EXTERNAL = "split", "external"


@dataclass
class EvaluationSet:
    """`sample` is one of the names above, or a subgroup's. `predictions` are by model."""

    cohort: str
    sample: str
    patients: Patients
    predictions: dict[str, Prediction]

    @property
    def keys(self) -> dict[str, str]:
        return {"cohort": self.cohort, "sample": self.sample}

    def among(self, sample: str, rows: np.ndarray) -> "EvaluationSet":
        predictions = {name: take(prediction, rows) for name, prediction in self.predictions.items()}
        return EvaluationSet(self.cohort, sample, self.patients.take(rows), predictions)

    def judged(self, models: Mapping[str, Model]) -> Iterator[tuple[dict[str, str], Prediction]]:
        """Each model's predictions in each of its views, with the keys of their rows in a table."""
        for name, prediction in self.predictions.items():
            for view in models[name].views:
                yield self.keys | {"model": name, "view": view}, prediction


def draw_folds(patients: Patients, seed: int, folds: int | None = None, share: float = 0.0) -> np.ndarray:
    """The fold that tests each patient: one of `folds`, or 0 for a random `share` and -1 for the rest."""
    rng, n = Streams(seed, "").rng("folds" if folds else "split"), len(patients)
    fold = np.full(n, -1)
    for k, (_, tests) in enumerate(k_folds(n, folds, rng) if folds else [random_split(n, share, rng)]):
        fold[patients.order[tests]] = k
    return fold


def held_out(fold: np.ndarray, records: Mapping[str, Fits]) -> dict[str, Prediction]:
    """For the patients in any fold, the predictions of each model that was fitted without every fold."""
    tested = fold[fold >= 0]
    place = np.empty(len(tested), int)  # among those of the same fold
    for k in range(tested.max() + 1):
        place[tested == k] = np.arange((tested == k).sum())
    return {
        name: {part: values[tested, place] for part, values in fits.values.items()}
        for name, fits in records.items()
        if not fits.status.any()
    }


def refitted_risks(fits: Fits) -> np.ndarray | None:
    """Shape (resamples, patients). If most fits failed, the rest are too select to stand for them."""
    usable = fits.status == Status.OK
    return fits.values["risk"][usable] if "risk" in fits.values and 2 * usable.sum() >= len(fits) else None


def outcomes(scheme: str, records: Mapping[str, Fits]) -> Iterator[tuple[str, str, str, int, int, str]]:
    """Rows of scheme, model, status, count, the number of fits in all, and message."""
    for name, fits in records.items():
        counts = Counter(
            (status, (fits.messages if status else fits.warnings).get(row, "").removeprefix("UserWarning: "))
            for row, status in enumerate(fits.status.tolist())
        )
        for (status, message), count in sorted(counts.items()):
            yield scheme, name, Status(status).label, count, len(fits), message


def failure_notes(scheme: str, records: Mapping[str, Fits]) -> Iterator[str]:
    """Sentences on the fits that failed or gave a warning."""
    for name, fits in records.items():
        if failed := np.count_nonzero(fits.status):
            usable = scheme == "bootstrap" and 2 * failed <= len(fits)
            outcome = "which are left out" if usable else "so it has no such results"
            reason = next(iter(fits.messages.values()))
            yield f"{name} failed in {failed:,} of {len(fits):,} {scheme} fits, {outcome}: {reason}."
    if warned := {name: fits for name, fits in records.items() if fits.warnings}:
        counts = ", ".join(f"{name} {len(fits.warnings):,} of {len(fits):,}" for name, fits in warned.items())
        first = next(text for fits in warned.values() for text in fits.warnings.values())
        yield f"Some {scheme} fits gave a warning ({counts}), such as: {first.removeprefix('UserWarning: ')}."
