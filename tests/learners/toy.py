"""A learner written by the recipe in docs/architecture.md: each word votes for its labels."""

import json
from dataclasses import dataclass

import numpy as np

from worthit.jobs.job import Work
from worthit.learners.exports import Exported, Saved
from worthit.learners.learner import Learner, Traits


@dataclass(frozen=True)
class Ballot:
    facts: dict
    votes: dict  # for each word, a count for each label
    shift: list | float = 0.0  # of each label's logit

    def probabilities(self, texts):
        totals = np.ones((len(texts), len(self.facts["labels"])), np.float32)
        for total, text in zip(totals, texts, strict=True):
            for word in set(text.split()) & self.votes.keys():
                total += (np.array(self.votes[word]) / sum(self.votes[word])) ** 4
        totals *= np.exp(self.shift)
        return totals / totals.sum(axis=1, keepdims=True)

    def predict(self, texts, context):
        return self.probabilities(context.rows(texts)["text"].to_pylist()), {}


@dataclass(frozen=True)
class Votes(Learner):
    traits = Traits("votes", 'the votes of the words in "{name}"')

    def spec(self):
        return {"kind": "votes", "version": 1}

    def work(self, train, validation):
        return Work(sum(share * texts.characters() for texts, share in train), 100)

    def prediction_work(self, texts):
        return Work(texts.characters(), 100)

    def fit(self, train, validation, seed, context):
        labels = sorted({label for some in train for label in some.labels})
        counts, votes = [0.0] * len(labels), {}
        for some in train:
            texts = context.rows(some.texts)["text"].take(some.rows).to_pylist()
            for text, label in zip(texts, some.labels, strict=True):
                counts[labels.index(label)] += some.weight
                for word in text.split():
                    votes.setdefault(word, [0.0] * len(labels))[labels.index(label)] += some.weight
        return Ballot(
            {"labels": labels, "counts": counts, "texts": sum(len(s.rows) for s in train)}, votes
        )

    def save(self, classifier, file):
        file.write_text(json.dumps(classifier.votes))

    def export(self, export):
        trained = export.train()
        saved = {"votes": json.loads(trained.file.read_text()), "shift": trained.shift.tolist()}
        (export.out / "votes.json").write_text(json.dumps(saved))
        return Exported(Saved(labels=trained.labels), "A count of votes")

    @classmethod
    def open(cls, folder, saved, device):
        found = json.loads((folder / "votes.json").read_text())
        return Ballot({"labels": saved.labels}, **found).probabilities
