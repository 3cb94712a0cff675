"""The recipe for a learner in docs/architecture.md needs no change but those that it names."""

from learners.toy import Votes
from months import study_of, tickets

import worthit
from worthit.learners.entry import LEARNERS


def test_a_toy_learner_is_replayed_reported_and_exported(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(LEARNERS, "votes", Votes)
    option, models = "fresh-labels:all+window:2", [{"name": "toy", "learner": "votes"}]
    data, truth = tickets()
    study = study_of(tmp_path, data, [option], models=models)
    assert cli("plan", study).code == 0
    assert cli("export", study, "--option", option, "--out", tmp_path / "model").code == 0
    assert "A count of votes" in (tmp_path / "model/README.md").read_text()

    results = worthit.run(study_of(tmp_path, truth, [option], models=models))
    assert list(results.models.about) == ['the votes of the words in "toy"']
    last = results.predictions.query("model == @option and period == '2020-06'")
    assert (last.predicted == last.gold).mean() > 0.6
    assert worthit.load(tmp_path / "model").predict(truth.message[last.row]) == list(last.predicted)


def test_ask_takes_a_toy_learner_by_its_name(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(LEARNERS, "votes", Votes)
    monkeypatch.chdir(tmp_path)
    tickets()[1].to_csv("tickets.csv", index=False)
    assert cli("init", "tickets.csv", "--learner", "votes", "--model", "none").code == 0
    assert worthit.Study.load("study.toml").models[0].traits is Votes.traits
    assert "Did you mean 'votes'?" in cli("ask", "tickets.csv", "--learner", "vote").err
