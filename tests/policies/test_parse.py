import pytest

from worthit import InputError, Study
from worthit.policies.parse import parse, parse_all


def test_terms_are_named_in_one_order_and_braces_expand():
    found = parse_all(["every:{2,4} + fresh-labels:{200,all}", "fresh-labels:200+every:2"])
    assert sorted(map(str, found)) == [
        f"fresh-labels:{n}+every:{k}" for n in (200, "all") for k in (2, 4)
    ]


@pytest.mark.parametrize("name", ["a+b", "c++", "a+uncertain", "x{1,2}"])
def test_a_models_name_may_hold_a_plus_or_braces(name):
    [policy] = parse_all([f"switch:{name}+fresh-labels:5"], [name, "a"])
    assert (policy.model, policy.budget) == (name, 5)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("fresh-labels:9+evry:2", "Did you mean 'every:2'"),
        ("fresh-labels:9+every:2+every:3", "cannot be joined"),
        ("fresh-labels:9+window:2+half-life:2", "cannot be joined"),
        ("fresh-labels:9+self-label", "cannot be joined"),
        ("recalibrate+fresh-labels:9", "cannot be joined"),
        ("keep+every:2", "'keep'"),
        ("fresh-labels:all+uncertain", "a number"),
        ("fresh-labels:9+uncertain+when:2", "random labels"),
        ("self-label+when:2", "needs fresh labels"),
        ("window:2", "new labels"),
        ("switch:m+every:2", "nothing is updated"),
        ("fresh-labels:9+every:0", "every:2"),
        ("fresh-labels:9+half-life:0.0", "half-life:2"),
        ("fresh-labels:9+when:-1", "when:2"),
        ("fresh-labels:{1..15}+every:{1..15}", "limit of 200"),
        ("fresh-labels:{1..999999999999}", "limit of 200"),
    ],
)
def test_a_bad_option_gets_its_cause_and_an_example_that_works(option, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Study(models=[{"name": "m", "source": "s"}], scores="x", decision={"options": [option]})
    examples = [
        word.strip(".,") for word in str(refusal.value).split() if word.startswith("fresh-")
    ]
    assert examples and parse_all(examples[-1:])


def test_continuous_training_faces_adapting_once_under_the_same_terms():
    once = parse("continuous:c+fresh-labels:5+every:2").yardstick
    assert str(once) == "adapt-once:c+fresh-labels:5+every:2"
    assert str(parse("continuous:c+every:2").yardstick) == "adapt-once:c"
