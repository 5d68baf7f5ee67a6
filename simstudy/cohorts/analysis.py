"""The steps of a validation, each of which adds to the result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts import description, effects, performance, trials
from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.curves import curve_tables
from simstudy.cohorts.models import LABELS, Estimator, Model, Regression, Trained
from simstudy.cohorts.nomogram import Nomogram
from simstudy.cohorts.patients import HeldArrays, Patients, Prediction, take
from simstudy.cohorts.resampling import Engine, HoldingOut, Refitting, Work
from simstudy.cohorts.results import Validation
from simstudy.cohorts.trials import APPARENT, AVERAGED, CROSS_VALIDATED, EXTERNAL, SPLIT, EvaluationSet
from simstudy.core.errors import InputError, NotConverged, NotEstimable
from simstudy.core.fits import Fits
from simstudy.core.seeds import Streams
from simstudy.core.spec import mistakes_at
from simstudy.metrics.catalog import METRICS
from simstudy.models.nested import censors_competing
from simstudy.report.markup import in_sentence


class Analysis:
    """Making one fits the models to the whole cohort, so that mistakes show before anything is written."""

    def __init__(self, result: Validation, models: Mapping[str, Any], metrics: tuple[str, ...]) -> None:
        self._result, self._cohort, self._seed = result, result.cohort, result.settings["seed"]
        self._design = design = self._cohort.design()
        if not design.names:
            raise InputError(
                f"the formula {design.formula!r} gives no covariate that varies, as 'age + sex' would"
            )
        self._patients = self._as_patients(self._cohort, result.horizon)
        self._cohort.require_cases(result.horizon)
        observed = self._patients.observed()
        if result.settings["threshold"] is None:
            result.settings["threshold"] = min(float(f"{observed.risk:.2g}"), 0.99)
        self._task = Refitting(metrics=metrics, threshold=result.settings["threshold"])
        self._trained: dict[str, Trained] = {}
        self._fit_regressions()
        for name, model in models.items():
            with mistakes_at(f"model {name}"):
                self._fit_estimator(name, model)
        result.models |= {name: Model() for name in self._cohort.scores}
        result.fitted = {name: trained.model for name, trained in self._trained.items()}
        self._apparent = self._trial(self._cohort, APPARENT, self._patients)
        self._externals = [
            self._trial(cohort, EXTERNAL, self._as_patients(cohort, horizon))
            for cohort, horizon in result.cohorts[1:]
        ]

    def describe(self, groups: Sequence[str]) -> None:
        result, cohort, notes = self._result, self._cohort, self._result.notes
        result.groupings = description.groupings(cohort, groups)
        fits = {name: result.fitted[name] for name in ("cox", "fine_gray")}
        for name, fit in fits.items():
            try:
                result.nomograms[name] = Nomogram(fit, self._design, cohort.covariates, result.horizon)
            except (NotEstimable, InputError) as error:
                notes.append(f"There is no nomogram: {error}.")
        by_cause = effects.regressions(cohort, self._patients, notes)
        result.tables |= {
            "description": description.description(result.cohorts),
            "incidence": description.incidence(result.cohorts),
            "group_risks": description.group_risks(cohort, result.horizon, result.groupings),
            "group_tests": description.group_tests(cohort, result.groupings),
            "ratios": effects.ratios(by_cause),
            "proportionality": effects.proportionality_tests(by_cause, self._design, notes),
            "schoenfeld": effects.schoenfeld(fits),
            "influential": effects.influential(fits, cohort.rows),
        }
        for name, method in {
            "nomogram_points": Nomogram.points_table,
            "nomogram_risks": Nomogram.risk_table,
        }.items():
            if parts := {model: method(nomogram) for model, nomogram in result.nomograms.items()}:
                result.tables[name] = pd.concat(parts, names=["model"]).reset_index(0).reset_index(drop=True)

    def partitions(
        self, split: float | str | None, split_horizon: float
    ) -> dict[str, tuple[np.ndarray, float]]:
        """For each way of holding patients out, the fold that tests each patient, and the horizon."""
        cohort, patients, found = self._cohort, self._patients, {}
        if folds := self._result.settings["folds"]:
            found[CROSS_VALIDATED] = trials.draw_folds(patients, self._seed, folds), patients.horizon
        if split is None:
            return found
        if isinstance(split, str):
            sides = cohort.groups[split].array
            if len(sides.categories) != 2:
                raise InputError(
                    f"split: {split!r} must divide the patients in two, as 'year >= 2015' may; found "
                    + ", ".join(sides.categories)
                )
            fold, self._result.settings["split"] = sides.codes.astype(int) - 1, sides.categories[1]
        else:
            fold, self._result.settings["split"] = (
                trials.draw_folds(patients, self._seed, share=split),
                f"a random {split:.0%}",
            )
        for rows in (fold < 0, fold == 0):
            cohort.require_follow_up(split_horizon, "--split-horizon, for each part of the split,", rows)
        return found | {SPLIT: (fold, float(split_horizon))}

    def judge(
        self, engine: Engine, partitions: Mapping[str, tuple[np.ndarray, float]], subgroups: Sequence[str]
    ) -> None:
        result, task, apparent = self._result, self._task, self._apparent
        records = self._refit(engine, partitions)
        refitted = records.get("bootstrap", {})
        result.refits = {
            name: risks
            for name, fits in refitted.items()
            if (risks := trials.refitted_risks(fits)) is not None
        }
        averaged = {name: {"risk": risks.mean(axis=0)} for name, risks in result.refits.items()}
        found = [apparent, replace(apparent, sample=AVERAGED, predictions=averaged)]
        found += [self._held_out(name, *partitions[name], records[name]) for name in partitions]
        result.trials = [trial for trial in (*found, *self._externals) if trial.predictions]
        within = [
            apparent.among(label, np.flatnonzero(self._cohort.groups[name] == label))
            for name in subgroups
            for label in self._cohort.groups[name].cat.categories
        ]
        table = performance.performance(
            [*result.trials, *within], result.models, task, engine, result.settings["bootstrap"]
        )
        pairs = zip((apparent, *self._externals), result.cohorts, strict=True)
        by_row = pd.concat(
            [
                performance.predictions(trial, cohort.rows, result.refits if trial is apparent else {})
                for trial, (cohort, _) in pairs
            ],
            ignore_index=True,
        )
        counts = [row for scheme, fits in records.items() for row in trials.outcomes(scheme, fits)]
        result.tables |= {
            "agreement": performance.agreement(result.trials),
            "performance": table,
            "differences": performance.differences(result.trials, "fine_gray", task),
            "optimism": performance.corrected(table, refitted, task.metrics),
            "predictions": by_row,
            "stability": performance.stability(by_row),
            "refits": pd.DataFrame(counts, columns=["scheme", "model", "status", "count", "of", "message"]),
        } | curve_tables(result.trials, result.models, result.nomograms)
        for metric, models in performance.noisy_corrections(result.tables["optimism"], table).items():
            result.notes.append(
                f"Do not rely on the corrected {in_sentence(METRICS[metric].label)} of "
                f"{', '.join(map(result.label, models))}: the Monte Carlo error of its optimism is over half "
                "of its SE, as resamples are too few or some are extreme."
            )

    def _as_patients(self, cohort: Cohort, horizon: float) -> Patients:
        X = self._design.matrix if cohort is self._cohort else cohort.encoded(self._design)
        return Patients(cohort.time, cohort.event, X, self._design.names, cohort.cause, horizon)

    def _fit(self, name: str, model: Model) -> None:
        seed = int(Streams(self._seed, "").rng("whole cohort").integers(2**31))
        self._trained[name] = model.train(self._patients, seed)
        self._result.models[name] = model

    def _fit_regressions(self) -> None:
        causes, notes = len(self._cohort.causes), self._result.notes
        try:
            self._fit("cox", Regression(name="cox", net=causes > 1))
            self._fit("fine_gray", Regression(name="fine_gray"))
        except (NotEstimable, NotConverged) as error:
            raise type(error)(
                f"{self._cohort.name}: the models cannot be fitted: {self._remedy(error)}"
            ) from None
        if causes == 1:
            notes.append("No event competes, so 1 − KM is Aalen-Johansen, and Cox is Fine-Gray but for ties.")
        for pooled in (False, True)[: causes - 1]:
            try:
                return self._fit("cause_specific_cox", Regression(name="cause_specific_cox", pooled=pooled))
            except (NotEstimable, NotConverged) as error:
                outcome = "is left out" if pooled or causes == 2 else "takes the competing causes as one"
                reason = str(error).partition(": ")[2]
                notes.append(
                    f"Cause-specific Cox {outcome}, as the model of a competing cause failed: {reason}."
                )
        return None

    def _remedy(self, error: Exception) -> str:
        """The solver names coefficients, which misleads where the reference is the level at fault."""
        cohort = self._cohort
        if empty := description.sparse_levels(cohort, cohort.event == cohort.cause, 1):
            return (
                f"nobody has {self._result.event_name} among those with {', '.join(empty)}, so a hazard "
                "ratio is 0 or infinite. In the file, merge each such level with a similar one or remove its "
                "rows; or take the column out of the formula."
            )
        return f"{error}. Take those terms out of the formula, or merge the categories that have few events."

    def _fit_estimator(self, name: str, given: Any) -> None:
        if name in LABELS or name in self._cohort.scores:
            raise InputError("another model or score has this name; choose another")
        model = Estimator(model=given)
        net = len(self._cohort.causes) > 1 and bool(censors_competing(model.build(self._patients)))
        model = Estimator(model=model.model, net=net)
        try:
            self._fit(name, model)
        except (NotEstimable, NotConverged) as error:
            raise InputError(f"it cannot be fitted to the cohort: {error}") from None
        self._result.models[name], self._trained[name] = model.as_fitted(self._trained[name], self._patients)

    def _comparators(self, cohort: Cohort) -> dict[str, Prediction]:
        return {
            str(name): {"risk" if name in cohort.layout.risks else "ranking": values.to_numpy(copy=True)}
            for name, values in cohort.scores.items()
        }

    def _holding_at(self, horizon: float, where: str) -> list[str]:
        names = [name for name, trained in self._trained.items() if trained.holds_at(horizon)]
        for name in self._trained.keys() - set(names):
            self._result.notes.append(
                f"{name} is not judged in {where}, as it holds only at its own horizon."
            )
        return names

    def _trial(self, cohort: Cohort, sample: str, patients: Patients) -> EvaluationSet:
        names = self._holding_at(patients.horizon, cohort.name)
        predictions = {name: self._trained[name].predict(patients, self._task.curves) for name in names}
        return EvaluationSet(cohort.name, sample, patients, predictions | self._comparators(cohort))

    def _refit(
        self, engine: Engine, partitions: Mapping[str, tuple[np.ndarray, float]]
    ) -> dict[str, dict[str, Fits]]:
        result, task, works = self._result, self._task, {}
        if count := result.settings["bootstrap"]:
            works["bootstrap"] = Work(
                "patients", self._patients, task, {name: result.models[name] for name in self._trained}, count
            )
        for scheme, (fold, horizon) in partitions.items():
            models = {name: result.models[name] for name in self._holding_at(horizon, "the split")}
            holding = HoldingOut(
                metrics=task.metrics, threshold=task.threshold, folds=HeldArrays("folds", fold=fold)
            )
            works[scheme] = Work(
                scheme, replace(self._patients, horizon=horizon), holding, models, int(fold.max()) + 1
            )
        records = dict(zip(works, engine.run("Refitting", list(works.values())), strict=True))
        for scheme, by_model in records.items():
            result.notes += trials.failure_notes(
                scheme, {result.label(name): fits for name, fits in by_model.items()}
            )
        return records

    def _held_out(
        self, scheme: str, fold: np.ndarray, horizon: float, records: Mapping[str, Fits]
    ) -> EvaluationSet:
        tested = np.flatnonzero(fold >= 0)
        comparators = {
            name: take(found, tested)
            for name, found in self._comparators(self._cohort).items()
            if "ranking" in found or horizon == self._patients.horizon
        }
        patients = replace(self._patients.take(tested), horizon=horizon)
        return EvaluationSet(
            self._cohort.name, scheme, patients, trials.held_out(fold, records) | comparators
        )
