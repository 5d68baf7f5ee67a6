"""Solving, drawing and changing a population."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import simstudy as ss
from tests.mechanisms.build import AGE, NORMAL, binary, mechanism, truth

PAIR = {"x": NORMAL, "g": binary(0.3)}
FAILURE, DEATH = {"effects": {"x": 0.5, "g": 0.7}}, {"effects": {"x": 0.8}}


def draw(source, n=2000):
    return source.population().draw(np.random.default_rng(7), n)


def random_scales(seed):
    """A mechanism that states scales, from nearly no events to nearly all."""
    rng = np.random.default_rng(seed)
    unit = 10.0 ** rng.integers(-1, 4)

    def hazard(family):
        shape = float(np.exp(rng.uniform(np.log(0.3), np.log(5))))
        keys = {
            "weibull": {"shape": shape},
            "gompertz": {"growth": rng.normal(0, 2) / unit},
            "piecewise": {"breaks": [0.2 * unit, 0.7 * unit], "hazards": np.exp(rng.normal(size=3))},
            "fine_gray": {"shape": shape, "p": rng.uniform(0.1, 0.8)},
            "uniform": {"minimum": 0.3 * unit},
        }[family]
        if family == "uniform":
            return {"kind": family, "scale": unit * rng.uniform(0.5, 5), **keys}
        scale = unit * np.exp(rng.normal(0.7, 1.2) / keys.get("shape", 1))
        return {"kind": family, "scale": scale, "effects": {"x": rng.normal(), "g": rng.normal(0, 2)}, **keys}

    first = rng.choice(["weibull", "piecewise", "fine_gray"])
    causes = [
        {"name": f"c{k}", **hazard(rng.choice(["weibull", "gompertz"]) if k else first)} for k in range(3)
    ]
    frailty = 0 if first == "fine_gray" else rng.choice([0, 1.5])
    censoring = hazard(rng.choice(["weibull", "uniform"]))
    return rng, {
        "horizon": unit,
        "causes": causes,
        "censoring": censoring,
        "frailty": frailty,
        "correlation": 0.4,
    }


@pytest.mark.parametrize("seed", [*range(25), 98])
def test_any_mix_of_stated_rates_gives_back_the_scales(seed):
    rng, table = random_scales(seed)
    facts = mechanism(PAIR, **table).population().facts()
    keys = ["risk", "observed"] + ["net_risk"] * (table["causes"][0]["kind"] != "fine_gray")
    for cause in table["causes"]:
        key = rng.choice(keys)
        cause |= {"scale": None, key: facts[f"{key}[{cause['name']}]"]}
    key = "share" if facts["censoring_by_horizon"] > 0.999999 else rng.choice(["share", "by_horizon"])
    table["censoring"] |= {"scale": None, key: facts[f"censoring_{key}"]}
    if facts["at_risk"] == 0:  # the shares then sum to 1
        table["censoring"] |= {"scale": facts["censoring_scale"], key: None}
    solved = mechanism(PAIR, **table).population().facts()
    assert solved == pytest.approx(facts, rel=1e-4, abs=1e-6, nan_ok=True)


def test_rates_that_no_scales_give_are_refused():
    with pytest.raises(ss.InputError, match="no scales give.*risk = 0.5 for failure"):
        mechanism({}, {"kind": "fine_gray", "p": 0.3, "risk": 0.5}).prepare()
    with pytest.raises(ss.InputError, match="no scales give"):
        mechanism({}, {"observed": 0.6}, {"risk": 0.3}, censoring={"share": 0.35}).prepare()
    with pytest.raises(ss.InputError, match=r"log\(age\).*not finite"):
        mechanism({"age": AGE}, {"scale": 5, "effects": {"log(age)": 1}}, {"scale": 5}).prepare()


def test_a_calendar_year_is_as_good_as_a_centred_one():
    def risk(mean):
        source = mechanism({"year": NORMAL | {"mean": mean, "sd": 3}}, {"effects": {"year": 0.5}})
        return truth(source, "cumulative_incidence", time=2).value, draw(source).time

    (centred, times), (calendar, same_times) = risk(0), risk(2000)
    assert calendar == pytest.approx(centred, abs=1e-8)
    assert same_times == pytest.approx(times, rel=1e-6)


def test_the_multiplier_applies_after_solving():
    plain, tripled = (mechanism(PAIR, FAILURE, DEATH | {"multiplier": m}) for m in (1, 3))
    assert tripled.prepare() == plain.prepare()
    facts = tripled.population().facts()
    assert facts["risk[failure]"] < 0.2 and facts["risk[death]"] > 0.3
    assert plain.population().changed({"causes": {"death": {"multiplier": 3}}}).facts() == pytest.approx(
        facts, nan_ok=True
    )


def test_the_sample_size_moves_no_scale():
    small, large = (mechanism(PAIR, FAILURE, DEATH, n=n) for n in (10, 1000))
    assert small.prepare() == large.prepare()
    assert [len(source.population().draw(np.random.default_rng(0))) for source in (small, large)] == [
        10,
        1000,
    ]
    assert large.population().facts()["events[failure]"] == pytest.approx(200)


def test_a_cause_that_is_off_keeps_the_codes():
    source = mechanism(PAIR, FAILURE | {"risk": 0}, DEATH)
    assert set(draw(source).event) == {0, 2}
    for kind in ("cumulative_incidence", "net_risk", "time_lost"):
        assert truth(source, kind).value == 0
    assert truth(source, "risk_difference", arm="g").value == 0
    assert truth(source, "log_subhazard_ratio", cause="death", covariate="x").value == 0.8
    assert not source.population().true_risk(np.zeros((2, 2)), 1, [7]).any()
    assert np.isnan(source.population().facts()["scale[failure]"])


def test_scenarios_share_their_random_numbers():
    failure = FAILURE | {"scale": 20}
    alone = draw(mechanism(PAIR, failure, DEATH | {"risk": 0}))
    for other in (
        mechanism(PAIR, failure, DEATH),
        mechanism(PAIR, failure, DEATH, censoring={"share": 0.3}),
        mechanism(PAIR, failure, DEATH, frailty=1e-9),
        mechanism(
            PAIR | {"z": {"kind": "noise", "count": 3}, "x": NORMAL | {"missing": 0.2}}, failure, DEATH
        ),
    ):
        sample = draw(other)
        failed = sample.event == 1
        assert failed.sum() > 200
        assert sample.time[failed] == pytest.approx(alone.time[failed], rel=1e-6)
        assert np.array_equal((sample.X if sample.complete_X is None else sample.complete_X)[:, :2], alone.X)


def test_arrays_suit_kernels_and_the_uncensored_sample_is_a_copy():
    covariates = PAIR | {"z": {"kind": "noise", "count": 2, "missing": 0.1}}
    for source in (mechanism(), mechanism({"x": NORMAL}), mechanism(covariates, censoring={"share": 0.3})):
        sample = draw(source)
        whole = sample.uncensored()
        for name, dtype in (("time", np.float64), ("event", np.int64), ("X", np.float64)):
            for array in (getattr(sample, name), getattr(whole, name)):
                assert array.dtype == dtype and array.flags.c_contiguous and array.flags.writeable
            assert not np.shares_memory(getattr(sample, name), getattr(whole, name))
        assert np.all(whole.time[whole.event == 0] == 7)
        assert np.array_equal(whole.time[sample.event > 0], sample.time[sample.event > 0])


def test_an_arm_has_its_share_on_average_when_n_does_not_divide():
    population, rng = mechanism({"arm": {"kind": "arm", "p": 0.25}}).population(), np.random.default_rng(0)
    counts = [population.draw(rng, 9).X.sum() for _ in range(2000)]
    assert set(counts) == {2, 3}
    assert np.mean(counts) == pytest.approx(2.25, abs=0.04)


def test_visits_date_all_but_the_reported_events():
    sample = draw(
        mechanism(horizon=0.3, reporting={"every": 0.1, "between": 0.25}, censoring={"share": 0.2}), 20_000
    )
    at_visit = np.isin(sample.time, [0.1, 0.2, 0.3])
    assert at_visit[sample.event == 0].all()
    assert at_visit[sample.event > 0].mean() == pytest.approx(0.75, abs=0.02)


def test_changes_alter_only_what_they_name():
    population = mechanism(PAIR, FAILURE | {"shape": 2}, DEATH, censoring={"share": 0.2}).population()
    scales = {name: value for name, value in population.facts().items() if "scale" in name}

    def facts(**changes):
        return population.changed(changes).facts()

    older = facts(covariates={"x": {"mean": 1}}, causes={"failure": {"shape": 1, "effects": {"g": 0}}})
    assert {name: older[name] for name in scales} == scales
    assert (older["log_hazard_ratio[x]"], older["log_hazard_ratio[g]"]) == (0.5, 0)
    restated = facts(causes={"death": {"risk": 0.9}}, censoring={"kind": "uniform", "by_horizon": 0.5})
    assert restated["scale[failure]"] == scales["scale[failure]"]
    assert (restated["risk[death]"], restated["censoring_scale"]) == pytest.approx((0.9, 14))
    assert facts(censoring={"share": 0})["censoring_share"] == 0
    assert mechanism().population().changed({"censoring": {"share": 0.3}}).facts()[
        "censoring_share"
    ] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cause": {}}, "Did you mean 'causes'"),
        ({"causes": {"deth": {}}}, "Did you mean 'death'"),
        ({"causes": {"death": {"multiplier": -1}}}, "multiplier"),
        ({"causes": [1]}, "a table by cause"),
        ({"covariates": {"g": {"mean": 1}}}, "unknown key 'mean'"),
        ({"covariates": {"g": {"kind": "noise", "count": 2}}}, "columns must stay"),
        ({"n": 5}, "unknown key 'n'"),
    ],
)
def test_bad_changes_are_refused(changes, message):
    with pytest.raises(ss.InputError, match=message):
        mechanism(PAIR).check_changes(changes)


def test_true_risk_refuses_incomplete_subjects():
    population = mechanism(PAIR, FAILURE).population()
    for X, cause, time in (([[np.nan, 1]], 1, 7), ([[1]], 1, 7), ([[1, 1]], 3, 7), ([[1, 1]], 1, -1)):
        with pytest.raises(ss.InputError):
            population.true_risk(X, cause, [time])


def test_resampled_rows_travel_and_are_fingerprinted(tmp_path):
    file = tmp_path / "rows.csv"

    def read(text, **keys):
        file.write_text(text, "utf-8")
        return mechanism({"rows": {"kind": "resampled", "file": file, "columns": ["age", "grade"], **keys}})

    text = "Age ,grade\n50,3\n60,1\n70,2\n"
    first, edited = (
        read(text, levels={"grade": [3, 1, 2]}),
        read(text + "80,1\n", levels={"grade": [3, 1, 2]}),
    )
    assert first.stated() == edited.stated()
    assert first.externals()[0].fingerprint() != edited.externals()[0].fingerprint()
    for text, keys, message in (
        ("age,grade\n50,a\n,b\n", {}, "'age'.*row 3"),
        ("age,grade\n50,a\n50,b\n", {}, "constant"),
        ("age,stage\n50,a\n60,b\n", {}, "unknown column 'grade'"),
        ("age,grade\n50,a\n60,b\n", {"levels": {"grade": ["a", "c"]}}, "the file has"),
    ):
        with pytest.raises(ss.InputError, match=message):
            read(text, **keys)
    file.unlink()
    rows = {tuple(row) for row in draw(pickle.loads(pickle.dumps(first))).X}
    assert rows == {(50, 0, 0), (60, 1, 0), (70, 0, 1)}


def test_the_description_states_what_was_asked_for():
    text = mechanism(
        PAIR, FAILURE | {"shape": 1.2}, {"risk": 0}, correlation=0.3, censoring={"share": 0.25}
    ).describe()
    for phrase in (
        "100 subjects",
        "correlation 0.3",
        "shape 1.2",
        "0.7 for g",
        "20% at time 7",
        "death did not",
        "25%",
    ):
        assert phrase in text


def test_solving_and_drawing_import_no_heavy_library():
    script = """
import sys, numpy
from build import *
names = {f"x{i}": NORMAL for i in range(5)} | {"g": binary()}
source = mechanism(names, {"effects": dict.fromkeys(names, 0.3)}, correlation=0.3)
truth(source, "log_subhazard_ratio", covariate="g"), source.population().draw(numpy.random.default_rng(0))
print({"scipy", "pandas", "numba", "sklearn"} & set(sys.modules))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert done.stdout == "set()\n", done.stderr
