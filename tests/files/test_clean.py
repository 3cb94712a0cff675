"""Masking, the most active authors, near-duplicates and the output file."""

import json
import random

import pytest

from worthit.files.clean import clean, repeats, signatures
from worthit.files.rows import Source, read_rows
from worthit.study.errors import InputError


def sentence(rng, words=20):
    return " ".join(f"w{rng.randrange(10**6)}" for _ in range(words))


def posts(folder, records):
    (path := folder / "raw.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    return Source((path,))


def written(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_handles_and_links_are_masked(tmp_path):
    (allowed := tmp_path / "keep.txt").write_bytes(b"\xef\xbb\xbf@NASA\r\nwho\r\n")
    text = "@ann, @nasa's\n(@WHO) @user ann@a.org @ HTTPS://t.co/@x www.a.org httpd"
    done = clean(posts(tmp_path, [{"text": text}]), tmp_path / "out.jsonl", keep_handles=allowed)
    assert written(tmp_path / "out.jsonl") == [
        {"text": "@user, @nasa's (@WHO) @user ann@a.org @ http http httpd"}
    ]
    assert done.masked == {"handles": 1, "links": 2}
    assert "--author" in done.warnings[0]


def test_each_rule_counts_what_it_removed(tmp_path):
    rng = random.Random(0)
    people = [{"username": f"u{n}", "text": f"@a {sentence(rng)}"} for n in range(250)]
    # The bot posts first, and must not take the people's own texts away as its duplicates.
    bot = [{"username": "bot", "text": post["text"]} for post in people[:30]]
    copy = {"username": "copier", "text": people[40]["text"].upper().replace("@A", "@b") + "!!"}
    source = posts(tmp_path, [*bot, *people, copy, {"username": "mute", "text": " "}])
    done = clean(source, tmp_path / "out.jsonl")
    assert done.removed == {"empty text": 1, "most active authors": 30, "near-duplicates": 1}
    assert (done.rows_in, done.rows_out, done.warnings) == (282, 250, [])
    assert [r["username"] for r in written(tmp_path / "out.jsonl")] == [f"u{n}" for n in range(250)]
    kept = clean(source, tmp_path / "out.jsonl", top_authors=0, near_duplicates=False)
    assert kept.rows_out == 281


def test_one_changed_word_is_a_near_duplicate_and_half_a_text_is_not():
    rng = random.Random(0)
    texts = [sentence(rng) for _ in range(300)]
    near = [f"{text.rpartition(' ')[0]} changed" for text in texts]
    half = [f"{' '.join(text.split()[:10])} {sentence(rng, 10)}" for text in texts]
    first, second, third = repeats(signatures(texts + near + half)).reshape(3, -1).mean(axis=1)
    assert first == third == 0
    assert second > 0.95


@pytest.mark.parametrize(
    "suffix", [".jsonl", ".jsonl.zst", ".csv", ".csv.gz", ".csv.xz", ".tsv", ".tsv.bz2", ".parquet"]
)
def test_the_output_reads_back_with_its_other_columns(tmp_path, suffix):
    records = [
        {"id": 1178821828408250369, "data": {"text": '"Quoted, é'}, "created_at": 1569888000},
        {"id": 1184620034257850369, "data": {"text": "@a \ud83d"}, "created_at": "2020-01-01"},
    ]
    records[1] |= {"label": "late", "links": [{"a": 2**70}], "bio": "two\nlines \ud83d"}
    clean(posts(tmp_path, records), out := tmp_path / f"out{suffix}")
    table = read_rows(Source((out,), group="id", wants=frozenset({"label", "date"}))).table
    assert table.select(["text", "label", "month", "group"]).to_pydict() == {
        "text": ['"Quoted, é', "@user \ufffd"],
        "label": [None, "late"],
        "month": [12 * 2019 + 9, 12 * 2020],
        "group": ["1178821828408250369", "1184620034257850369"],
    }
    again = clean(Source((out,)), tmp_path / "again.jsonl")
    assert (again.rows_out, again.masked) == (2, {"handles": 0, "links": 0})


def test_a_refusal_changes_no_file(tmp_path):
    source = posts(tmp_path, [{"text": "a"}])
    (link := tmp_path / "link.jsonl").symlink_to(source.files[0])
    (out := tmp_path / "out.jsonl").write_text("earlier")
    for target, keys, words in [
        (link, {}, "is an input"),
        (tmp_path / "out.xlsx", {}, r"\.jsonl"),
        (out, {}, "--force"),
        (out, {"author": "nobody", "force": True}, "no column 'nobody'"),
        (out, {"top_authors": 1}, "share"),
    ]:
        with pytest.raises(InputError, match=words):
            clean(source, target, **keys)
    assert out.read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"raw.jsonl", "link.jsonl", "out.jsonl"}


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("worthit.files.formats.writers._to_json", full)
    with pytest.raises(OSError, match=r"No space left.*new.out\.jsonl"):
        clean(posts(tmp_path, [{"text": "a"}]), tmp_path / "new" / "out.jsonl")
    assert [path.name for path in tmp_path.iterdir()] == ["raw.jsonl"]
