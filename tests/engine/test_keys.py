from simstudy import methods
from simstudy.cohorts.candidates import Candidate
from simstudy.engine.keys import OWN_CODE, ingredients_of


def test_a_key_follows_the_code_of_a_method_inside_another():
    def own_code(inner):
        return ingredients_of(Candidate(method=inner))["versions"][OWN_CODE]

    assert own_code(methods.Cox()) == own_code(methods.Cox(ties="breslow")) != own_code(methods.Forest())
