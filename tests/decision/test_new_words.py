import numpy as np
import pandas as pd
import pytest
from worlds import history, linear

from worthit import Study
from worthit.decision.new_words import new_words
from worthit.replay.expand import histories


def test_addresses_are_no_words_and_a_pasted_attachment_takes_no_time():
    """A pattern that backtracks would need hours for three million characters without a space."""
    data = history(100)
    data.loc[300:306, "text"] += " Überraschung anna@secret.org https://example.org/path x_y ab"
    blobs = pd.DataFrame(
        {"date": "2019-01-01", "text": [f"{n}{'QUJD/' * 600_000}" for n in range(3)]}
    )
    [task] = histories(Study(**linear(pd.concat([data, blobs]))))
    assert [(w.word, w.period, w.texts) for w in new_words(task)] == [("überraschung", "2019", 7)]


SECRET = "my name is zebediah and my password is swordfish"


@pytest.mark.parametrize(
    ("text", "author", "shown"),
    [
        (lambda n, own: SECRET, str, False),
        (lambda n, own: f"Re: {'RE: ' * n}{SECRET.title()} (ticket {n})", str, False),
        (lambda n, own: " ".join(np.roll(SECRET.split(), n)) + " " + own.split()[0], str, False),
        (lambda n, own: f"{own} {own[::-1]} > {SECRET}", str, False),
        (lambda n, own: f"{own} swordfish", lambda n: f"thread {n % 4}", False),
        (lambda n, own: f"{own} swordfish", str, True),
    ],
    ids=["copies", "numbered", "reordered", "quoted in replies", "four groups", "unrelated"],
)
def test_a_word_needs_five_unrelated_texts(text, author, shown):
    data = history(100).assign(author=lambda rows: [f"a{n}" for n in rows.index])
    for n, row in enumerate(range(300, 312)):
        data.loc[row, ["text", "author"]] = text(n, data.text[row]), author(n)
    study = linear(data)
    study["tasks"][0]["group"] = "author"
    study["decision"] = study.get("decision", {}) | {"score_on": "all"}
    [task] = histories(Study(**study))
    found = {word.word for word in new_words(task)} & {"zebediah", "swordfish"}
    assert found == ({"swordfish"} if shown else set())
