"""What worthit scores of an estimator is what the same estimator gives when fitted by hand."""

import numpy as np
import pandas
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from worlds import history, linear, planned
from xgboost import XGBClassifier

from worthit import InputError
from worthit.jobs.outputs import read_probabilities
from worthit.runner.resources import RunFlags
from worthit.runner.run import run_jobs
from worthit.store.store import Store

DATA = history(120, range(2016, 2019), noise=0.4)
BINARY = DATA.assign(label=(DATA.label == "sport").astype(int))
NUMBERED = DATA.assign(label=DATA.label.map({"health": 0, "money": 1, "sport": 2}))
WEIGHTED = "fresh-labels:all+half-life:1"
TO_THE_LAST_STEP = "logisticregression__sample_weight"


def words(last):
    return make_pipeline(TfidfVectorizer(), last)


def search(**settings):
    grid = {"logisticregression__C": [1e-4, 10]}
    return GridSearchCV(words(LogisticRegression()), grid, cv=2, **settings)


def calibrated(last=None):
    return CalibratedClassifierCV(words(last or LogisticRegression()), cv=2)


def members():
    return [("bayes", MultinomialNB()), ("logit", LogisticRegression())]


class Column(LogisticRegression):
    """Answers as CatBoost does."""

    def predict(self, X):
        return super().predict(X)[:, None]


class Stringent(LogisticRegression):
    def fit(self, X, y):
        return super().fit(X, [label.strip() for label in y])


@pytest.fixture
def plan(tmp_path):
    def make(estimator, option="keep", data=DATA):
        models = [{"name": "own", "estimator": estimator}]
        return planned(tmp_path, linear(data, option, models=models, seeds=2, scope="verdict"))

    return make


@pytest.fixture
def check(plan, tmp_path):
    """Compares the last period's answers with those of a fit by hand, on the same rows in order."""

    def run(estimator, option="keep", data=DATA, weights=(), by_hand=None, codes=None, seed=1):
        made, store = plan(estimator, option, data), Store(tmp_path / "store")
        service = made.served["topic", option][seed]
        served = service[max(service)]
        graph = made.graph.only(made.graph.ancestry(served.job.key))
        assert not run_jobs(made, store, RunFlags(), graph).failed
        names, ours = read_probabilities(store.folder(served.job.key))

        parts = [(made.graph.parts[p.texts.digest], p.weight) for p in served.version.fit.train]
        rows = data.loc[np.concatenate([part.column("row") for part, _ in parts])]
        each = np.concatenate([np.full(len(part), weight) for part, weight in parts])
        labels = np.searchsorted(codes, rows.label) if codes else list(rows.label)
        own = sklearn.clone(by_hand or estimator)
        own.fit(list(rows.text), labels, **dict.fromkeys(weights, each))
        texts = list(data.text[served.rows.column("row")])
        said = [str(codes[y] if codes else y) for y in np.ravel(own.predict(texts))]
        assert [names[best] for best in ours.argmax(axis=1)] == said and len(set(said)) > 1
        if hasattr(own, "predict_proba"):
            assert ours == pytest.approx(own.predict_proba(texts), abs=1e-5)

    return run


def test_an_answer_may_be_a_column(check):
    check(words(Column()))


def test_labels_from_0_on_are_given_as_numbers(check):
    check(search(scoring="f1"), data=BINARY)
    check(words(LogisticRegression(class_weight={0: 1, 1: 5})), data=BINARY)
    check(words(XGBClassifier(n_estimators=5, n_jobs=1)), data=NUMBERED)


def test_an_estimator_that_wants_strings_keeps_them(check):
    check(words(Stringent()), data=BINARY.astype(str))


def test_an_estimator_that_refuses_strings_gets_codes(check):
    trees = words(XGBClassifier(n_estimators=5, n_jobs=1))
    check(trees, codes=["health", "money", "sport"])
    without_1 = NUMBERED[(NUMBERED.label != 1) | (NUMBERED.date < "2017")].reset_index(drop=True)
    check(trees, "fresh-labels:all+window:1", without_1, codes=[0, 2])


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_estimator_takes_each_seed(seed, check):
    check(words(SGDClassifier()), by_hand=words(SGDClassifier(random_state=seed)), seed=seed)


@pytest.mark.filterwarnings("ignore:.*only be used for the calibration")
@pytest.mark.parametrize(
    ("estimator", "weights"),
    [
        (calibrated(), ["sample_weight", TO_THE_LAST_STEP]),
        (search(), [TO_THE_LAST_STEP]),
        (words(VotingClassifier(members(), voting="soft")), ["votingclassifier__sample_weight"]),
        (words(StackingClassifier(members(), cv=2)), ["stackingclassifier__sample_weight"]),
    ],
)
def test_weights_reach_what_learns(estimator, weights, check):
    check(estimator, WEIGHTED, weights=weights)


def test_weights_reach_it_under_metadata_routing(check):
    with sklearn.config_context(enable_metadata_routing=True):
        asking = words(LogisticRegression().set_fit_request(sample_weight=True))
        check(asking, WEIGHTED, weights=["sample_weight"])
        by_hand = words(LogisticRegression(C=2).set_fit_request(sample_weight=True))
        check(words(LogisticRegression(C=2)), WEIGHTED, weights=["sample_weight"], by_hand=by_hand)


def test_weights_that_would_reach_only_the_calibration_are_refused(plan):
    with pytest.raises(InputError, match="takes no weights"):
        plan(calibrated(KNeighborsClassifier()), WEIGHTED)


def test_a_stacking_classifier_has_probabilities_once_it_is_fitted(check):
    check(StackingClassifier([("bayes", words(MultinomialNB()))], cv=2), "recalibrate")


@pytest.mark.parametrize(
    ("estimator", "data", "cause"),
    [
        (
            make_pipeline(make_column_transformer((TfidfVectorizer(), "text")), MultinomialNB()),
            DATA,
            "If it wants a table",
        ),
        (search(scoring="f1"), DATA, "can score no setting"),
        (words(Ridge()), NUMBERED, "none of its answers is a label"),
    ],
)
def test_an_estimator_that_cannot_work_is_refused_before_any_job(estimator, data, cause, plan):
    with pytest.raises(InputError, match=cause):
        plan(estimator, data=data)


def test_the_remedy_for_a_pipeline_that_wants_a_table_works(check):
    table = FunctionTransformer(lambda texts: pandas.DataFrame({"text": texts}))
    columns = make_column_transformer((TfidfVectorizer(), "text"))
    check(make_pipeline(table, columns, MultinomialNB()))


def test_an_estimator_that_needs_more_rows_than_a_trial_has_is_not_refused(check):
    check(words(KNeighborsClassifier(70)))


@pytest.mark.parametrize(
    ("estimator", "data", "plain", "weighted"),
    [
        (words(LogisticRegression()), BINARY, set(), set()),
        (words(LinearSVC()), DATA, set(), set()),
        (words(SGDClassifier(random_state=0)), NUMBERED, set(), set()),
        (words(SGDClassifier()), DATA, {"random"}, set()),
        (words(Column()), DATA, {"column"}, set()),
        (search(scoring="f1"), BINARY, {"labels"}, set()),
        (calibrated(), DATA, set(), {"weighs"}),
    ],
)
def test_only_the_results_that_were_wrong_have_new_keys(estimator, data, plain, weighted, plan):
    released = {"kind", "version", "estimator", "train", "validation", "self_labelled", "seed"}
    first, last = (
        s.version.fit for s in plan(estimator, WEIGHTED, data).served["topic", WEIGHTED][1].values()
    )
    assert first.spec.keys() - released == plain
    assert last.spec.keys() - released == {"weights"} | plain | weighted
    assert first.seed == ("random" in plain)
