"""Bad input ends with exit 2 and one message, before any training."""

import pytest
from tiny import tiny_model
from worlds import history, keys, write_study, write_toml

DATA = history(80)


def refused(ended, folder, *words):
    assert (ended.code, ended.out) == (2, "")
    assert "Traceback" not in ended.err
    assert all(word in ended.err for word in words), ended.err
    assert not list(folder.glob("**/attempts/*"))


@pytest.mark.parametrize(
    ("data", "changes", "words"),
    [
        (DATA, {"seed": 3}, ["seed", "Did you mean 'seeds'"]),
        (DATA, {"task": {"file": "gone.csv"}}, ["gone.csv"]),
        (DATA, {"task": {"label": "lable"}}, ["lable", "'label'", "data.csv"]),
        (DATA.replace(DATA.date[5], "someday"), {}, ["someday", "data.csv"]),
        (DATA.assign(label="sport"), {}, ["one class", "sport"]),
        (DATA.assign(date=DATA.date.str[:4]), {"period": "month"}, ["only a year"]),
        (DATA[78:], {}, ["empty", "train_until"]),
        (DATA, {"task": {"train_until": 2030}}, ["2030", "2016 to 2019"]),
        (DATA, {"task": {"start": 2030, "train_until": 2030}}, ["no rows", "2016 to 2019"]),
        (DATA, {"task": {"name": "average"}}, ["average"]),
        (DATA, {"models": [{"name": "m", "source": "./nowhere"}]}, ["'m'", "nowhere"]),
        (DATA, {"baseline": "tinny"}, ["baseline", "'tiny'"]),
        (DATA, {"comparisons": [["tiny", "huge"]]}, ["comparisons", "huge"]),
        (DATA, {"metric": "f1:spot"}, ["'sport'"]),
        (DATA, {"energy": {"country": "Narnia"}}, ["energy.country"]),
        (DATA, {"decision": {"options": ["continuous:dtc"]}}, ["dtc", "chains"]),
        (DATA, {"seeds": 1000, "period": "month", "chain": True}, ["limit of 200,000"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_study(data, changes, words, tmp_path, world_model, cli):
    refused(cli("run", write_study(tmp_path, world_model, data, **changes)), tmp_path, *words)


def test_a_chain_on_a_model_with_no_head(tmp_path, cli):
    model = tiny_model(tmp_path / "headless", masked_lm=False)
    refused(cli("run", write_study(tmp_path, model, DATA, chain=True)), tmp_path, "masked-LM head")


@pytest.mark.parametrize(
    "flags",
    [
        ["--device", "abacus"],
        ["--workers", "0"],
        ["--workers", "2", "--scheduler", "tcp://127.0.0.1:1"],
        ["--budget-kg", "-1"],
        ["--out", "data.csv"],
        ["--store", "data.csv/store"],
    ],
)
def test_bad_flags(flags, tmp_path, world_model, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refused(cli("run", write_study(tmp_path, world_model, DATA), *flags), tmp_path, flags[0][2:])


def test_a_study_that_is_not_there(tmp_path, cli):
    refused(cli("run", tmp_path / "study.toml"), tmp_path, "study.toml", "worthit init")


def test_a_split_file_that_is_missing(real_data, tmp_path, world_model, cli):
    task = {
        "preset": "tweeteval",
        "path": str(real_data / "tweeteval/datasets"),
        "only": "sentiment",
    }
    study = write_toml(tmp_path / "study.toml", keys(world_model, "", tasks=[task]))
    refused(cli("run", study), tmp_path, "train_text.txt")


def test_predictions_of_the_wrong_length(tmp_path, cli):
    (tmp_path / "gold.txt").write_text("a\nb\na\n")
    (tmp_path / "short.txt").write_text("a\nb\n")
    gold, short = tmp_path / "gold.txt", tmp_path / "short.txt"
    refused(cli("score", gold, short), tmp_path, "short.txt has 2", "has 3")
    refused(cli("compare", gold, gold, short), tmp_path, "short.txt has 2", "has 3")
