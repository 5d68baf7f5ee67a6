"""A name's parts are kept, not read back from its text."""

import simstudy as ss
from simstudy.core.names import Variant
from simstudy.report.markup import table_labels


def test_a_setting_that_holds_a_comma_and_an_equals_sign_stays_whole(tmp_path):
    formulas = ["ns(x, df=2)", "ns(x, df=3)"]
    study = ss.Study(
        seed=1,
        replicates=2,
        data={
            "n": 99,
            "horizon": 5,
            "covariates": {"x": {"kind": "normal"}},
            "causes": [{"name": "a", "risk": 0.5}],
        },
        estimands={"new": {"kind": "prediction", "test_n": 50}},
        methods={"cox": {"kind": "cox", "vary": {"formula": formulas}}},
    )
    ss.run(study, tmp_path, workers=1, report=False, progress=False)
    results = ss.open_results(tmp_path)
    name = "cox[formula=ns(x, df=2)]"
    assert results.outline.variants[name] == Variant("cox", (("formula", formulas[0]),))
    assert table_labels(results.outline).name(name) == "cox (formula = ns(x, df=2))"


def test_a_name_that_was_typed_has_parts_too():
    assert Variant.parse("forest[leaf = 5, depth=2]") == Variant("forest", (("leaf", "5"), ("depth", "2")))
    assert Variant.parse("stage[II]") == Variant("stage[II]")
