"""Mistakes in a study file, and the designs that it can state."""

from pathlib import Path

import numpy as np
import pytest

import simstudy as ss
from simstudy.core.seeds import Streams, identity

HEADLINE = (Path(__file__).parents[2] / "scenarios/when_competing_risks_matter.toml").read_text("utf-8")


def load(tmp_path, old="", new="", extra=""):
    assert old in HEADLINE
    (tmp_path / "study.toml").write_text(HEADLINE.replace(old, new, 1) + extra, "utf-8")
    return ss.load_study(tmp_path / "study.toml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicates =", "replicats =", "unknown key 'replicats'. Did you mean 'replicates'"),
        ("seed = 2027", "", "seed: this key is required"),
        ("replicates = 1000", "replicates = 0", "replicates: found 0; allowed: greater than or equal to 1"),
        ("replicates = 1000", "replicates = true", "replicates cannot be true or false"),
        ("replicates = 1000", "replicates = 1e12", "replicates: found"),
        ("replicates = 1000", "replicates = { max = 500 }", "replicates.mcse: this key is required"),
        ("replicates = 1000", "replicates = { max = 500, mcse = { bais = 0.1 } }", "Did you mean 'bias'"),
        ("shape = 1.2", "shap = 1.2", r"data.causes\[failure\]: unknown key 'shap'. Did you mean 'shape'"),
        ("shape = 1.2", "shape = -1", r"data.causes\[failure\].shape: found -1; allowed: greater than"),
        ("shape = 1.2", "shape = nan", "shape: found nan"),
        (
            '"bernoulli"',
            '"bernouli"',
            "data.covariates.dsa: unknown kind 'bernouli'. Did you mean 'bernoulli'",
        ),
        ("age = 0.3", "aeg = 0.3", "Did you mean 'age'"),
        ('"$size"', '"$sise"', "unknown factor 'sise'. Did you mean 'size'"),
        ('"$size"', "100", "factors.size: nothing uses it"),
        ("[200, 1000]", "[200, 200.0]", "factors.size: the level 200.0 is there twice"),
        ("[200, 1000]", "[]", "factors.size: found"),
        ("[200, 1000]", "[200, 0]", r"(?s)data.n: found 0.*size=0"),
        ("[200, 1000]", str(list(range(10, 20_000))), "199,900 scenarios; the limit is 100,000"),
        ("size = [", "method = [1]\nsize = [", "factors.method: found the name"),
        ("net_risk = 0.2", "risk = 0.5", r"(?s)sum.*competing=0.5"),
        ('covariate = "dsa"', 'covariate = "dsb"', "estimands.hr.*Did you mean 'dsa'"),
        ('"kaplan_meier"', '"kaplan_meyer"', "methods.km: unknown kind.*Did you mean 'kaplan_meier'"),
        ('"kaplan_meier"', '"kaplan_meier", estimands = ["hr"]', "kaplan_meier cannot report 'hr'"),
        ('"kaplan_meier"', '"kaplan_meier", estimands = ["risks"]', "Did you mean 'risk'"),
        ('"kaplan_meier"', '"logrank"', "methods.km: logrank can report none"),
        (
            '"kaplan_meier"',
            '"python", function = "absent.py:f"',
            "methods.km.function.*unknown file 'absent.py'",
        ),
        ('"cox" }', '"cox", vary = { ties = "efron" } }', "methods.cox.vary.ties: found 'efron'"),
        ("[labels]", '[performance]\nreference = "AJ"\n[labels]', "performance.reference.*Did you mean 'aj'"),
        ("[labels]", '[performance]\nmeasures = ["covrage"]\n[labels]', "Did you mean 'coverage'"),
        ("[labels]", '[performance]\nfailures = "fallback"\n[labels]', "go together"),
        ("[labels]", '[labels]\nsise = "n"', "labels.*Did you mean 'size'"),
        ("[labels]", "[[exclude]]\nsize = 300\n[labels]", r"exclude\[1\]: size: unknown level 300"),
        ("[factors]", "[factors", "not valid TOML.*line 9"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(ss.InputError, match=message):
        load(tmp_path, old, new)


def test_a_file_saved_on_windows_is_the_same_study(tmp_path):
    (tmp_path / "windows.toml").write_text(HEADLINE, "utf-8-sig", newline="\r\n")
    assert ss.load_study(tmp_path / "windows.toml").stated() == load(tmp_path).stated()


def test_a_sample_too_large_for_memory_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(ss.InputError, match="memory|limit|less than"):
        ss.run(load(tmp_path, "[200, 1000]", "[200, 100_000_000_000]"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def levels(study):
    return [tuple(scenario.levels.values()) for scenario in study.compile().scenarios]


def test_scenarios_can_be_left_out_or_listed(tmp_path):
    fewer = load(tmp_path, extra="[[exclude]]\nsize = 200\ncompeting = [0, 0.1, 0.2, 0.35]")
    assert [found for found in levels(fewer) if found[0] == 200] == [(200, 0.5, 0.0), (200, 0.5, 0.25)]
    assert len(levels(fewer)) == 12
    listed = "[[scenarios]]\nsize = 50\ncompeting = 0\n[[scenarios]]\nsize = 70\ncompeting = 0.3"
    study = load(tmp_path, "size = [200, 1000]\ncompeting = [0.0, 0.1, 0.2, 0.35, 0.5]", "", listed)
    assert levels(study) == [(0.0, 50, 0.0), (0.25, 50, 0.0), (0.0, 70, 0.3), (0.25, 70, 0.3)]


def test_named_levels_stand_for_tables_and_their_keys():
    study = ss.Study(
        seed=1,
        replicates=5,
        factors={
            "cohort": {"young": {"n": 50, "effects": {"x": 0.1}}, "old": {"n": 80, "effects": {"x": 0.9}}}
        },
        data=ss.mechanisms.Mechanism(
            n="$cohort.n",
            horizon=1,
            covariates={"x": ss.mechanisms.Normal()},
            causes=[{"name": "death", "shape": 1, "risk": 0.3, "effects": "$cohort.effects"}],
        ),
        estimands={"hr": ss.estimands.LogHazardRatio(covariate="x")},
        methods={"cox": ss.methods.Cox()},
    )
    sources = [scenario.source for scenario in study.compile().scenarios]
    assert [(source.n, source.causes[0].effects) for source in sources] == [
        (50, {"x": 0.1}),
        (80, {"x": 0.9}),
    ]


def test_seeds_ignore_spelling_and_stated_defaults(tmp_path):
    def seed(*edit):
        return identity(load(tmp_path, *edit).compile().scenarios[0].source.stated())

    assert seed() == seed("horizon = 7 ", "horizon = 7.0 ") == seed('"normal"', '"normal", sd = 1')
    assert seed() == seed("age = 0.3, dsa = 0.7", "dsa = 0.7, age = 0.3") != seed("age = 0.3", "age = 0.31")


def test_streams_never_repeat():
    draws = [
        Streams(seed, scenario).rng(purpose, replicate).integers(2**62)
        for seed in (0, 1, 2**70)
        for scenario in "ab"
        for purpose in ("data", "test")
        for replicate in (None, *range(200))
    ]
    assert len(np.unique(draws)) == len(draws)


def test_a_level_may_refer_to_another_factor_or_leave_a_key_out(tmp_path):
    table = HEADLINE[HEADLINE.index("[data.censoring]") : HEADLINE.index("# Truths are")]
    levels = '[factors.loss]\nnone = false\nsome = { kind = "exponential", share = "$censored" }\n'
    text = HEADLINE.replace(table, levels).replace("[data]", '[data]\ncensoring = "$loss"')
    (tmp_path / "study.toml").write_text(text, "utf-8")
    scenarios = ss.load_study(tmp_path / "study.toml").compile().scenarios[:4]
    assert [getattr(one.source.censoring, "share", None) for one in scenarios] == [None, 0, None, 0.25]
    (tmp_path / "study.toml").write_text(
        text.replace('"$censored" }', '"$censored", effects = "$loss" }'), "utf-8"
    )
    with pytest.raises(ss.InputError, match="refers to loss itself"):
        ss.load_study(tmp_path / "study.toml")


def test_a_narrowed_study_keeps_the_labels_that_still_apply(tmp_path):
    study = load(tmp_path)
    narrowed = study.replace(methods={name: study.methods[name] for name in ("aj", "cox")})
    assert study.labels.keys() - narrowed.labels.keys() == {"km", "fine_gray", "ipcw"}
    assert narrowed.folder == tmp_path and narrowed.compile().outline().labels["aj"] == "Aalen-Johansen"
