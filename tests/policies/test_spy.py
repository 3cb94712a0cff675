"""An estimator that records what it is fitted on shows what each term does."""

import pandas as pd
import pytest
from worlds import findings, linear, planned

pytestmark = pytest.mark.usefixtures("no_figures")
YEARS = range(2015, 2023)
DATA = pd.DataFrame(
    [(f"{year}-06-01", f"{year} {n}", "ab"[n % 2]) for year in YEARS for n in range(60)],
    columns=["date", "text", "label"],
)
FITS = []


class Spy:
    """Right about the years up to one after its newest, and least sure of numbers near that age."""

    classes_ = ("a", "b")

    def fit(self, texts, labels, sample_weight=None):
        assert type(texts) is type(labels) is list
        self.rows = pd.DataFrame([map(int, text.split()) for text in texts], columns=["year", "n"])
        self.rows["label"], self.rows["weight"] = (
            labels,
            1 if sample_weight is None else sample_weight,
        )
        self.newest, self.predicted = self.rows.year.max(), set()
        FITS.append(self)

    def knows(self, year):
        return year <= self.newest + 1

    def predict_proba(self, texts):
        chances = []
        for year, n in (map(int, text.split()) for text in texts):
            self.predicted.add((year, n))
            sure = 0.501 + abs(n - 10 * (self.newest - 2015) - 0.25) / 101
            chances.append([sure, 1 - sure][:: -1 if n % 2 and self.knows(year) else 1])
        return [[min(max(p, 0), 1) for p in pair] for pair in chances]

    def predict(self, texts):
        return ["b" if b > a else "a" for a, b in self.predict_proba(texts)]

    def counts(self):
        return self.rows.groupby("year").size().to_dict()


def after_the_trial(folder, study):
    """Run a study, with only its jobs' fits left in FITS."""
    FITS.clear()
    planned(folder, study)
    assert FITS and all(fit.newest <= 2016 for fit in FITS)
    FITS.clear()
    return findings(folder, study)[0]


@pytest.fixture
def replay(tmp_path):
    """An option's row, and the classifiers fitted for it in order. The first is keep's."""

    def run(option, spy=Spy, seeds=1):
        study = linear(DATA, option, models=[{"name": "spy", "estimator": spy()}], seeds=seeds)
        found = after_the_trial(tmp_path / str(len(list(tmp_path.iterdir()))), study)
        assert found.jobs.failed == 0, found.missing
        for fit in FITS:
            trained = set(zip(fit.rows.year, fit.rows.n, strict=True))
            assert not trained & fit.predicted
            assert all(year > fit.newest for year, _ in fit.predicted) or fit is FITS[0]
        return found.decisions[0].options[1], list(FITS)

    return run


def test_all_fresh_labels_are_every_row_and_one_fit_serves_all_seeds(replay):
    option, fits = replay("fresh-labels:all", seeds=3)
    old = fits[0].counts()
    assert list(old) == [2015, 2016] and 80 < sum(old.values()) < 110  # less the test parts
    later = [dict.fromkeys(range(2017, last + 1), 60) for last in range(2016, 2022)]
    assert [fit.counts() for fit in fits] == [old | fresh for fresh in later]
    assert (option.labels, option.updates) == (300, 5)


def test_each_seed_draws_its_own_labels_and_keeps_them(replay):
    option, fits = replay("fresh-labels:10", seeds=2)
    assert len(fits) == 1 + 2 * 5 and option.labels == 50
    assert fits[5].counts() == fits[0].counts() | dict.fromkeys(range(2017, 2022), 10)
    drawn = [set(fit.rows.query("year == 2017").n) for fit in fits[1:]]
    assert drawn[:5] == [drawn[0]] * 5 and drawn[5:] == [drawn[5]] * 5 and drawn[0] != drawn[5]


def test_uncertain_takes_the_smallest_margins_of_the_classifier_in_service(replay):
    def picked(fit):
        return {year: sorted(own.n) for year, own in fit.rows.query("year > 2016").groupby("year")}

    option, fits = replay("fresh-labels:3+uncertain")
    near = {year: 10 * (year - 2016) for year in range(2017, 2022)}
    assert picked(fits[-1]) == {year: [n - 1, n, n + 1] for year, n in near.items()}
    assert option.labels == 15 and option.verdict == "worth it"  # one seed is enough
    _, fits = replay("fresh-labels:3+uncertain+every:2")
    assert [rows[1] for rows in picked(fits[-1]).values()] == [10, 10, 30, 30]


def test_a_window_keeps_the_last_periods(replay):
    option, fits = replay("fresh-labels:all+window:2")
    assert [list(fit.counts()) for fit in fits] == [[y, y + 1] for y in range(2015, 2021)]
    option, _ = replay("fresh-labels:all+window:1+every:2")
    assert (option.labels, option.updates) == (120, 2)  # 2017 and 2019 are never read


def test_a_half_life_halves_the_weights(replay):
    _, fits = replay("fresh-labels:all+half-life:2")
    assert set(fits[0].rows.weight) == {1}
    for fit in fits[1:]:
        assert list(fit.rows.weight) == pytest.approx(
            list(0.5 ** ((fit.newest - fit.rows.year) / 2))
        )


def test_a_cadence_updates_at_the_end_of_every_kth_period(replay):
    option, fits = replay("fresh-labels:all+every:2")
    assert [fit.newest for fit in fits] == [2016, 2018, 2020]
    served = [sorted({year for year, _ in fit.predicted}) for fit in fits[1:]]
    assert served == [[2019, 2020], [2021, 2022]]
    assert (option.labels, option.updates, option.updated) == (240, 2, {"2019": 1, "2021": 1})


def test_a_trigger_updates_when_last_periods_challenger_leads(replay):
    """In 2018 keep is stale and the challenger is not. In 2019 the two are one."""
    option, _ = replay("fresh-labels:all+when:5")
    assert option.updated == {"2019": 1, "2021": 1}
    assert [round(period.score) for period in option.by_period] == [100, 33, 100, 33, 100, 33]
    assert (option.labels, option.updates) == (300, 2)
    option, fits = replay("fresh-labels:all+when:70")
    assert (option.updates, option.gain, option.labels) == (0, 0, 300)
    assert option.hours > 0 and len(fits) == 6  # the challengers are paid for all the same


def test_self_label_takes_the_confident_answers_of_keep(replay):
    _, fits = replay("self-label")
    added = fits[-1].rows.query("year > 2016")
    assert set(added.n) == set(range(51, 60)) and set(added.year) == set(range(2017, 2022))
    assert set(added.query("year > 2017").label) == {"a"}  # keep's answers, not the true labels


def test_options_that_train_the_same_classifier_share_its_job(tmp_path):
    options = "fresh-labels:{60,all}+every:{1,2,4}", "fresh-labels:all+when:{1,9}"
    found = after_the_trial(
        tmp_path, linear(DATA, *options, models=[{"name": "s", "estimator": Spy()}])
    )
    assert len(found.decisions[0].options) == 9 and len(FITS) == 6
