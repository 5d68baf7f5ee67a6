"""Trees, forests and boosting as methods."""

from typing import Any, ClassVar

from simstudy.core.spec import Spec
from simstudy.methods.design import DesignMatrix
from simstudy.methods.learner_base import Context, Learner, Traits
from simstudy.methods.recipe import phrase
from simstudy.survival import support
from simstudy.survival.risk_model import Capabilities, RiskModel
from simstudy.survival.source import SurvivalSource
from simstudy.survival.trees.settings import BoostingSettings, ForestSettings, TreeSettings


class _OfTrees(Learner):
    """A subclass also inherits from its `settings`."""

    settings: ClassVar[type[Spec]]

    @property
    def is_native(self) -> bool:
        return self.workflow is None

    def native_traits(self) -> Traits:
        return Traits(Capabilities(net=self._options["competing"] == "censor"))

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.settings.model_fields}

    def _stated_besides(self, *described: str) -> str:
        """Its other options that are not at their defaults, in brackets."""
        shown = self.settings.model_fields.keys() - described
        others = phrase({name: value for name, value in self.stated().items() if name in shown})
        return f" ({others})" if others else ""


class Tree(_OfTrees, TreeSettings):
    """A survival tree for competing risks."""

    kind = "tree"
    supports = support.TREES.fields
    settings = TreeSettings

    def native(self, inputs: DesignMatrix, cause: int, time: float, seed: int) -> RiskModel:
        from simstudy.survival.trees.forest import GrownForest

        return GrownForest(inputs.sample.outcome, inputs.X, cause, self, seed)

    def estimator(self, context: Context) -> Any:
        from simstudy.models import forest

        return (forest.Forest if isinstance(self, Forest) else forest.Tree)(context("cause"), **self._options)

    def check_data(self, source: SurvivalSource) -> None:
        super().check_data(source)
        if self.formula is None:
            self.features_tried(len(source.columns.positions(*self.variables(source.columns))))

    def describe(self) -> str:
        what = (
            f"a random survival forest of {self.n_estimators} trees"
            if isinstance(self, Forest)
            else "a survival tree"
        )
        splits = f"log-rank splits on the {self.criterion.replace('_', '-')} hazard and Aalen-Johansen"
        if self.competing == "censor":
            splits = "competing events censored, log-rank splits and Kaplan-Meier"
        others = self._stated_besides("n_estimators", "min_samples_leaf", "criterion", "competing")
        leaves = f"leaves of at least {self.min_samples_leaf} subjects{others}"
        return f"{what} with {splits} {leaves}{self.conditions()}"


class Forest(ForestSettings, Tree):
    """A random survival forest for competing risks."""

    kind = "forest"
    settings = ForestSettings


class Boosting(_OfTrees, BoostingSettings):
    """Gradient boosting of the hazards of all causes."""

    kind = "boosting"
    supports = support.BOOSTING.fields
    settings = BoostingSettings

    def native(self, inputs: DesignMatrix, cause: int, time: float, seed: int) -> RiskModel:
        from simstudy.survival.trees.boosting import BoostedFit

        return BoostedFit(inputs.sample.outcome, inputs.X, cause, self, seed)

    def estimator(self, context: Context) -> Any:
        from simstudy.models import boosting

        return boosting.Boosting(context("cause"), **self._options)

    def describe(self) -> str:
        of = (
            "the hazard, with competing events censored,"
            if self.competing == "censor"
            else "each cause's hazard"
        )
        count = f"{self.n_estimators} trees"
        if self.early_stopping:
            count = f"up to {count}, chosen by {self.folds}-fold cross-validation,"
        others = self._stated_besides("competing", "n_estimators", "early_stopping", "folds", "max_depth")
        return f"gradient boosting of {of} with {count} of depth {self.max_depth}{others}{self.conditions()}"
