import pandas as pd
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
