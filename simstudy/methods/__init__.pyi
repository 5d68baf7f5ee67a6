# Written by `make generated`.
from simstudy.core.kinds import Kinds
from simstudy.methods.binomial import BinomialRegression as BinomialRegression
from simstudy.methods.group_tests import GrayTest as GrayTest
from simstudy.methods.group_tests import Logrank as Logrank
from simstudy.methods.incidence import AalenJohansen as AalenJohansen
from simstudy.methods.incidence import IncidenceDensity as IncidenceDensity
from simstudy.methods.incidence import IncidenceProportion as IncidenceProportion
from simstudy.methods.incidence import KaplanMeier as KaplanMeier
from simstudy.methods.learners import IPCW as IPCW
from simstudy.methods.learners import Model as Model
from simstudy.methods.learners import PseudoValue as PseudoValue
from simstudy.methods.python import Python as Python
from simstudy.methods.r import R as R
from simstudy.methods.regression import CauseSpecificCox as CauseSpecificCox
from simstudy.methods.regression import Cox as Cox
from simstudy.methods.regression import Exponential as Exponential
from simstudy.methods.regression import FineGray as FineGray
from simstudy.methods.regression import Weibull as Weibull
from simstudy.methods.treatment import AIPW as AIPW
from simstudy.methods.treatment import GFormula as GFormula
from simstudy.methods.treatment import IPW as IPW
from simstudy.methods.trees import Boosting as Boosting
from simstudy.methods.trees import Forest as Forest
from simstudy.methods.trees import Tree as Tree

METHODS: Kinds
__all__ = ['AIPW', 'AalenJohansen', 'BinomialRegression', 'Boosting', 'CauseSpecificCox', 'Cox', 'Exponential', 'FineGray', 'Forest', 'GFormula', 'GrayTest', 'IPCW', 'IPW', 'IncidenceDensity', 'IncidenceProportion', 'KaplanMeier', 'Logrank', 'Model', 'PseudoValue', 'Python', 'R', 'Tree', 'Weibull']
