"""Truths against algebra, and against a plain quadrature that shares no code with ours."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from simstudy.mechanisms.truths import Integrals, Truths
from tests.mechanisms.build import AGE, NORMAL, binary, mechanism, truth

pytestmark = pytest.mark.slow

END = 10


class Oracle:
    """Two Weibull causes and exponential censoring on given nodes, by Simpson's rule in log time."""

    def __init__(self, source, X, weights):
        self.facts = source.population().facts()
        self.X, self.weights = X, weights / weights.sum()
        self.shapes = [cause.shape for cause in source.causes]
        self.scales = [self.facts[f"scale[{cause.name}]"] for cause in source.causes]
        names = source.columns.names[: X.shape[1]]
        self.slopes = np.array([[cause.effects.get(name, 0) for name in names] for cause in source.causes])

    def curves(self, end):
        """Survival, the two densities in v, and the censoring curve, at t = end exp(sinh v)."""
        self.v = np.linspace(-5.8, 0, 1501)
        t, stretch = end * np.exp(np.sinh(self.v)), np.cosh(self.v)
        rates = np.exp(self.X @ self.slopes.T).T
        H = [r[:, None] * (t / b) ** a for r, a, b in zip(rates, self.shapes, self.scales, strict=True)]
        S = np.exp(-H[0] - H[1])
        return (
            S,
            [S * a * h * stretch for a, h in zip(self.shapes, H, strict=True)],
            np.exp(-t / self.facts["censoring_scale"]),
        )

    def area(self, values):
        return integrate.simpson(values, x=self.v)

    def risks(self, end):
        return self.area(self.curves(end)[1][0])

    def least_false(self, columns, subdistribution, censored=True):
        S, (f, other), G = self.curves(END)
        at_risk = S + integrate.cumulative_simpson(other, x=self.v, initial=0) if subdistribution else S
        X, w = self.X[:, columns] - self.weights @ self.X[:, columns], self.weights
        cases, events = (X.T * w) @ f, w @ f

        def score(beta):
            tilted = w * np.exp(X @ beta)
            return self.area(
                (G if censored else 1) * (cases - (X.T * tilted) @ at_risk / (tilted @ at_risk) * events)
            )

        return optimize.root(score, np.zeros(len(columns)), tol=1e-12).x


def age_and_binary(rho, p):
    z = np.linspace(-9, 9, 241)
    chance = special.ndtr((rho * z + special.ndtri(p)) / np.sqrt(1 - rho**2))
    X = np.column_stack([np.tile(50 + 12 * z, 2), np.repeat([0, 1], len(z))])
    return X, np.concatenate([1 - chance, chance]) * np.tile(stats.norm.pdf(z), 2)


def three_binaries(R, p):
    X = np.array(list(np.ndindex(2, 2, 2)), float)
    cuts = special.ndtri(p)

    def orthant(signs):  # Plackett's identity: integrate the derivative along the path t R
        h, C = signs * cuts, R * np.outer(signs, signs)

        def slope(t):
            total = 0
            for i, j, k in ((0, 1, 2), (0, 2, 1), (1, 2, 0)):
                pair, link = np.array([[1, t * C[i, j]], [t * C[i, j], 1]]), t * C[k, [i, j]]
                b = np.linalg.solve(pair, link)
                rest = special.ndtr((h[k] - b @ h[[i, j]]) / np.sqrt(1 - b @ link))
                density = np.exp(-h[[i, j]] @ np.linalg.solve(pair, h[[i, j]]) / 2) / np.sqrt(
                    np.linalg.det(pair)
                )
                total += C[i, j] * density / (2 * np.pi) * rest
            return total

        return special.ndtr(h).prod() + integrate.quad(slope, 0, 1, epsabs=1e-13)[0]

    return X, np.array([orthant(2 * row - 1) for row in X])


def three_normals(R):
    z, w = special.roots_hermitenorm(16)
    grid = np.array(list(np.ndindex(16, 16, 16)))
    weights = w[grid].prod(axis=1)
    keep = weights > 1e-13
    return z[grid[keep]] @ np.linalg.cholesky(R).T, weights[keep]


MATRIX = np.array([[1, 0.8, -0.3], [0.8, 1, 0.1], [-0.3, 0.1, 1]])
CASES = {
    "mild": ({"a": AGE, "b": binary(0.2)}, 0.3, (1.2, 1), [0.03, 0.7], [0.06, 0.5]),
    "strong": ({"a": AGE, "b": binary(0.2)}, 0.3, (0.3, 5), [0.2, 3], [-0.15, 2]),
    "steep": ({"a": AGE, "b": binary(0.05)}, -0.9, (5, 0.3), [0.1, -2], [0.2, 4]),
    "binaries": (
        {"a": binary(0.1), "b": binary(0.5), "c": binary(0.7)},
        MATRIX,
        (0.5, 3),
        [2, -1, 3],
        [1, 4, 0],
    ),
    "normals": (dict.fromkeys("abc", NORMAL), MATRIX, (2, 0.7), [0.3, 0.2, -0.4], [0, 0.4, 0.2]),
}


@pytest.mark.parametrize("case", CASES)
def test_rates_and_truths_are_within_a_millionth(case):
    covariates, correlation, shapes, first, second = CASES[case]
    source = mechanism(
        covariates,
        {"shape": shapes[0], "risk": 0.15, "effects": dict(zip(covariates, first, strict=True))},
        {"shape": shapes[1], "observed": 0.4, "effects": dict(zip(covariates, second, strict=True))},
        correlation=correlation,
        follow_up=END,
        censoring={"share": 0.3},
    )
    if case == "normals":
        nodes = three_normals(MATRIX)
    elif case == "binaries":
        nodes = three_binaries(MATRIX, [0.1, 0.5, 0.7])
    else:
        nodes = age_and_binary(correlation, covariates["b"]["p"])
    oracle, everything = Oracle(source, *nodes), list(range(len(covariates)))
    w = oracle.weights

    S, (f, other), G = oracle.curves(7)
    observed = [oracle.area(w @ f * G), oracle.area(w @ other * G)]
    assert oracle.area(w @ f) == pytest.approx(0.15, abs=1e-7)
    assert observed[1] == pytest.approx(0.4, abs=1e-7)
    assert 1 - sum(observed) - (w @ S * G)[-1] == pytest.approx(0.3, abs=1e-7)
    assert oracle.facts["km_limit[failure]"] == pytest.approx(
        1 - np.exp(-oracle.area(w @ f / (w @ S))), abs=1e-7
    )

    H = np.exp(oracle.X @ first) * (5 / oracle.scales[0]) ** shapes[0]
    pairs = [
        (truth(source, "cumulative_incidence", time=2), w @ oracle.risks(2)),
        (truth(source, "net_risk", time=5), 1 - w @ np.exp(-H)),
        (truth(source, "log_subhazard_ratio", covariate="b"), oracle.least_false(everything, True)[1]),
        (
            truth(source, "log_subhazard_ratio", covariate="b", adjust=[], censoring="none"),
            oracle.least_false([1], True, censored=False)[0],
        ),
        (truth(source, "log_hazard_ratio", covariate="a", adjust=["b"] * (len(first) > 2)),
         oracle.least_false(everything[:-1], False)[0]),
    ]  # fmt: skip
    for found, expected in pairs:
        assert found.error < 1e-6
        assert found.value == pytest.approx(expected, abs=found.error + 1e-7)  # the oracle's own error

    times = [0, 0.01, 2, 7, 10]
    risks = source.population().true_risk(oracle.X, 1, times)
    assert not risks[:, 0].any()
    plausible = w > 1e-12
    for column, time in enumerate(times[1:], 1):
        assert risks[plausible, column] == pytest.approx(oracle.risks(time)[plausible], abs=1e-6)


def test_twenty_correlated_binaries():
    """Two groups of ten alike: given their common factor, the two counts are binomial."""
    names = [f"x{i}" for i in range(20)]
    source = mechanism(
        {name: binary(0.15 if i % 2 else 0.4) for i, name in enumerate(names)},
        {
            "shape": 1.5,
            "risk": 0.15,
            "effects": {name: 0.5 if i % 2 else 0.2 for i, name in enumerate(names)},
        },
        {"risk": 0.4, "effects": {name: -0.3 if i % 2 else 0.4 for i, name in enumerate(names)}},
        correlation=0.3,
        follow_up=END,
        censoring={"share": 0.3},
    )
    z, counts = np.linspace(-8, 8, 81)[:, None], np.array(list(np.ndindex(11, 11)))
    even, odd = (special.ndtr((special.ndtri(p) + np.sqrt(0.3) * z) / np.sqrt(0.7)) for p in (0.4, 0.15))
    given = stats.binom.pmf(counts[:, 0], 10, even) * stats.binom.pmf(counts[:, 1], 10, odd)
    oracle = Oracle(source, counts, stats.norm.pdf(z[:, 0]) @ given)

    for time in (2, 7):
        found = truth(source, "cumulative_incidence", time=time)
        assert abs(found.value - oracle.weights @ oracle.risks(time)) < min(found.error, 1e-4)
    expected = np.tile(oracle.least_false([0, 1], True), 10)
    found = [truth(source, "log_subhazard_ratio", covariate=name) for name in names]
    misses = np.abs([each.value for each in found] - expected)
    assert misses.max() < 3e-3
    assert np.all(misses < [each.error for each in found])

    # Given the counts, one member of the odd group is 1 with chance count / 10.
    arms = [oracle.weights * share for share in (1 - counts[:, 1] / 10, counts[:, 1] / 10)]
    control, treated = (arm @ oracle.risks(7) / arm.sum() for arm in arms)
    found = truth(source, "risk_difference", arm="x1", contrast="observed")
    assert abs(found.value - (treated - control)) < min(found.error, 2e-4)


def test_twenty_normals_reduce_to_two():
    """With equal effects in each half, only the halves' sums matter."""
    names = [f"x{i}" for i in range(20)]
    source = mechanism(
        dict.fromkeys(names, NORMAL),
        {"effects": {name: 0.1 if i % 2 else -0.05 for i, name in enumerate(names)}},
        {"effects": {name: 0.02 if i % 2 else 0.1 for i, name in enumerate(names)}},
        correlation=0.2,
        follow_up=END,
        censoring={"share": 0.2},
    )
    z, w = special.roots_hermitenorm(30)
    grid = np.array(list(np.ndindex(30, 30)))
    oracle = Oracle(source, z[grid] @ np.linalg.cholesky([[28, 20], [20, 28]]).T, w[grid].prod(axis=1))
    found = [truth(source, "log_subhazard_ratio", covariate=name).value for name in names]
    assert found == pytest.approx(np.tile(oracle.least_false([0, 1], True), 10), abs=1e-7)


def test_constant_hazards_by_hand():
    source = mechanism({}, {"scale": 10}, {"scale": 5}, censoring={"scale": 20})
    facts = source.population().facts()
    fallen = 1 - np.exp(-0.3 * 7)
    assert facts["risk[failure]"] == pytest.approx(fallen / 3, abs=1e-10)
    assert facts["km_limit[failure]"] == pytest.approx(1 - np.exp(-0.7), abs=1e-10)
    assert facts["net_risk[failure]"] == pytest.approx(1 - np.exp(-0.7), abs=1e-10)
    assert facts["censoring_share"] == pytest.approx((1 - np.exp(-0.35 * 7)) / 7, abs=1e-10)
    assert facts["at_risk"] == pytest.approx(100 * np.exp(-0.35 * 7))
    assert truth(source, "time_lost").value == pytest.approx((7 - fallen / 0.3) / 3, abs=1e-9)
    hazard, incidence, net_risk = source.population().curves([1, 7])["death"]
    assert hazard == pytest.approx([0.2, 0.2])
    assert incidence == pytest.approx(2 / 3 * (1 - np.exp([-0.3, -2.1])), abs=1e-7)
    assert net_risk == pytest.approx(1 - np.exp([-0.2, -1.4]))


@pytest.mark.parametrize(
    ("covariate", "law", "term", "function", "corners"),
    [
        ({"kind": "lognormal"}, stats.lognorm(1), "x", lambda x: x, [1, 5, 20]),
        ({"kind": "lognormal", "meanlog": 1}, stats.lognorm(1, scale=np.e), "log(x)", np.log, [1, 5, 20]),
        ({"kind": "uniform", "low": -2, "high": 6}, stats.uniform(-2, 8), "x", lambda x: x, []),
        (NORMAL, stats.norm(), "I(x**2)", np.square, []),
        (NORMAL, stats.norm(), "abs(x - 0.3)", lambda x: abs(x - 0.3), [0.3]),
        (AGE, stats.norm(50, 12), "(x > 60)", lambda x: x > 60, [60]),
        (AGE, stats.norm(50, 12), "max(x - 55, 0)^2 / 100", lambda x: max(x - 55, 0) ** 2 / 100, [55]),
    ],
)
def test_transforms_and_subgroups_against_adaptive_quadrature(covariate, law, term, function, corners):
    source = mechanism({"x": covariate}, {"scale": 40, "effects": {term: 0.7}}, {"scale": 10})

    def mean_risk(low):
        def integrand(x):
            rate = np.exp(min(0.7 * function(x), 100)) / 40
            return law.pdf(x) * rate / (rate + 0.1) * -np.expm1(-7 * (rate + 0.1))

        points = [corner for corner in corners if corner > low]
        return integrate.quad(integrand, low, law.isf(1e-12), points=points, epsabs=1e-12, limit=200)[
            0
        ] / law.sf(low)

    for subgroup, low in (({}, law.ppf(1e-12)), ({"x": {"min": law.ppf(0.6)}}, law.ppf(0.6))):
        found = truth(source, "cumulative_incidence", subgroup=subgroup)
        assert found.error < 1e-6
        assert found.value == pytest.approx(mean_risk(low), abs=found.error + 1e-9)


def test_fine_and_gray_formulas():
    source = mechanism(
        {"x": NORMAL},
        {"kind": "fine_gray", "p": 0.3, "scale": 1, "effects": {"x": 0.5}},
        {"scale": 1, "effects": {"x": -0.5}},
    )
    x, t = np.array([[-3.0], [0.0], [2.5]]), np.array([0.1, 1, 7])
    population = source.population()
    first = 1 - (1 - 0.3 * (1 - np.exp(-t))) ** np.exp(0.5 * x)
    second = 0.7 ** np.exp(0.5 * x) * (1 - np.exp(-t * np.exp(-0.5 * x)))
    assert population.true_risk(x, 1, t) == pytest.approx(first, abs=1e-6)
    assert population.true_risk(x, 2, t) == pytest.approx(second, abs=1e-6)
    exact, false = (
        truth(source, kind, covariate="x") for kind in ("log_subhazard_ratio", "log_hazard_ratio")
    )
    assert (exact.value, exact.note, false.note) == (0.5, "", "least-false value")


def test_gamma_frailty_against_integration_over_it():
    source = mechanism({}, {"scale": 10}, {"scale": 5}, frailty=2.0)
    frailty = stats.gamma(0.5, scale=2)
    risk = frailty.expect(lambda u: (1 - np.exp(-2.1 * u)) / 3, epsabs=1e-12)
    assert truth(source, "cumulative_incidence").value == pytest.approx(risk, abs=1e-8)
    net_risk = frailty.expect(lambda u: 1 - np.exp(-0.7 * u), epsabs=1e-12)
    assert truth(source, "net_risk").value == pytest.approx(net_risk, abs=1e-8)


def test_a_coefficient_that_rests_on_the_far_tail_is_refused():
    """Those with a huge x who die first stay in the Fine-Gray risk set, and outweigh everyone else."""
    source = mechanism({"x": {"kind": "lognormal"}}, {"effects": {"x": 0.5}}, {"effects": {"x": 0.4}})
    with pytest.raises(ValueError, match="far tail"):
        truth(source, "log_subhazard_ratio", covariate="x")
    facts = source.population().facts()
    assert np.isnan(facts["log_subhazard_ratio[x]"]) and facts["log_hazard_ratio[x]"] == 0.5


def test_sobol_points_agree_with_the_product_rule_in_a_subgroup(monkeypatch):
    """One normal covariate is correlated with the subgroup, and the others are not."""
    stage = {"kind": "categorical", "levels": ["I", "II", "III"], "p": [0.5, 0.3, 0.2]}
    correlation = np.eye(5)
    correlation[[0, 1, 2, 3, 3, 4], [1, 0, 3, 2, 4, 3]] = [0.6, 0.6, 0.5, 0.5, -0.4, -0.4]
    source = mechanism(
        {"age": AGE, "x": NORMAL, "y": NORMAL, "stage": stage, "g": binary(0.2)},
        {"effects": {"age": 0.03, "x": 0.5, "y": 0.5, "stage[III]": 1, "g": -0.5}},
        {"effects": {"stage[II]": 1}},
        correlation=correlation,
    )
    population, subgroup = source.population(), (("age", 55, 80),)
    exact = population.truths.risk("risk", 1, 5, subgroup)
    monkeypatch.setattr("simstudy.mechanisms.nodes.suits_tensor", lambda space: False)
    sampled = Truths(Integrals(source), population.truths.log_scales).risk("risk", 1, 5, subgroup)
    assert exact.error < 1e-6 < sampled.error < 1e-4
    assert sampled.value == pytest.approx(exact.value, abs=sampled.error)
