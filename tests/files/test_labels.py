"""Spellings of labels, files of labels and imported scores."""

import numpy as np
import pytest

from worthit.files.labels import read_labels, read_seeds, unify
from worthit.files.rows import Source, read_rows
from worthit.study.errors import InputError
from worthit.tasks.imported import Imported, read_scores

HEADER = "model,task,mean,sd,seeds\n"


def saved(folder, content, name="a.txt"):
    (folder / name).write_bytes(content.encode())
    return folder / name


def test_the_first_spelling_names_its_family():
    labels = unify([" Not  hate", "not hate", "1.0", "1", "1,0", "01", "1.5", "None", "NA"])
    assert list(labels.values()) == ["Not hate"] * 2 + ["1"] * 4 + ["1.5", "None", "NA"]


def test_neither_row_order_nor_a_later_period_renames_a_label(tmp_path):
    early = ["2019,a,Bug", "2019,b,bug", "2019,c,Bug"]
    for lines in (early, early[::-1], ["2020,d,BUG"] * 9 + early, ["2018,e,bug.", *early]):
        path = saved(tmp_path, "\n".join(["date,text,label", *lines]), "a.csv")
        rows = read_rows(Source((path,), label="label", date="date"))
        assert set(rows.table["label"].to_pylist()) == {"Bug"}
        assert "read as one" in rows.warnings[0]


@pytest.mark.parametrize(
    ("spellings", "labels"),
    [
        ("TRUE FALSE 1 0 1.0 true", "TRUE FALSE TRUE FALSE TRUE TRUE"),
        ("t f yes no WAHR FALSCH NULL", "t f t f t f NULL"),
        ("04 15 4 4.0 0 00", "04 15 04 04 0 0"),
        ("billing billing. 'billing' Billing; billing\u200b", "billing " * 5),
        ("C C# C++ B B- 1.1 1.10 1 -1 not-hate not_hate", None),
        ("no da sv yes 0 1", None),
        ("F N 0 1", None),
    ],
)
def test_spellings_are_one_class_only_where_that_is_certain(spellings, labels):
    assert list(unify(spellings.split()).values()) == (labels or spellings).split()


@pytest.mark.parametrize(
    "content",
    [
        "a\nNone\nb c",
        "\ufeffa\r\nNone\r\nb c\r\n\r\n",
        "a\rNone\rb c\r",
        'label\n"a"\n None \nb c\n',
    ],
)
def test_labels_as_users_save_them(tmp_path, content):
    assert read_labels(saved(tmp_path, content)) == ["a", "None", "b c"]


def test_labels_as_numpy_saves_them(tmp_path):
    np.savetxt(tmp_path / "a.txt", [0, 1, 12])
    assert list(unify(read_labels(tmp_path / "a.txt")).values()) == ["0", "1", "12"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a\n\nb\n", "line 2"),
        ("\n", "empty"),
        ("1\ta\n", "line 1"),
        ('["a", "b"]', "line 1"),
        ("id,label\n1,a\n", "is a table"),
    ],
)
def test_what_is_not_a_list_of_labels_is_refused(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read_labels(saved(tmp_path, content))


def test_seeds_come_in_natural_order(tmp_path):
    with pytest.raises(InputError, match="no files"):
        read_seeds(tmp_path)
    for name in ("seed10.txt", "seed2.txt", ".DS_Store"):
        saved(tmp_path, "a\n", name)
    assert list(read_seeds(tmp_path)) == ["seed2.txt", "seed10.txt"]
    assert read_seeds(tmp_path / "seed2.txt") == {"seed2.txt": ["a"]}


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "19,hate,78.81,0.45,5\n20-1,hate,50,,1\n",
        "\ufeffTable 1;;;;\r\nSeeds; Model;Task;Mean;SD\r\n"
        "5;19;hate;78,81;0,45\r\n1,0;20-1;hate;50 %;NA",
    ],
)
def test_scores_as_users_save_them(tmp_path, content):
    assert read_scores(saved(tmp_path, content, "a.csv")) == [
        Imported("19", "hate", 78.81, 0.45, 5),
        Imported("20-1", "hate", 50, None, 1),
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER, "no rows"),
        ("model,task,mean\nm,t,50\n", "'sd'"),
        (HEADER + "m,t,50,1,5\nm,t,51,1,5\n", "line 3.*duplicate of line 2"),
        (HEADER + "m,t,50,1,5\nn,T,51,1,5\n", "line 3.*Spell them alike"),
        (HEADER + "m,t,101,1,5\n", "line 2.*0 to 100"),
        (HEADER + "m,t,50,-1,5\n", "sd is -1"),
        (HEADER + "m,t,nan,1,5\n", "must be a number"),
        (HEADER + "m,t,50,1,2.5\n", "seeds is 2.5"),
        (HEADER + "m,t,0.78,0.01,5\n", "fractions"),
        (HEADER + "m,t,78,81,0,45,5\n", "7 cells"),
    ],
)
def test_bad_scores_are_refused(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read_scores(saved(tmp_path, content, "a.csv"))
