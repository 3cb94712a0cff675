"""Every form of file gives the same rows, or a refusal that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from worthit.files.inspection import inspect
from worthit.files.rows import Source, read_rows
from worthit.study.errors import InputError

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
CLEAN = (INPUTS / "clean.csv").read_text("utf-8")
RECORDS = list(csv.DictReader(io.StringIO(CLEAN)))
LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS)
FRAME = pd.DataFrame(RECORDS)


def looked_at(files, **keys):
    files = (files,) if isinstance(files, Path) else files
    return inspect(Source(files, wants=frozenset({"label", "date"}), **keys), "quarter")


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def texts(path, **keys):
    return read_rows(Source((path,), **keys)).table["text"].to_pylist()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


DIGEST = looked_at(INPUTS / "clean.csv").digest


@pytest.mark.parametrize("name", EXPECTED["files"])
def test_each_sample_gives_its_answer(name):
    case = EXPECTED["files"][name]
    flags = case.get("flags", [])
    keys = {f[2:].replace("-", "_"): v for f, v in zip(flags[::2], flags[1::2], strict=True)}
    if case["expect"] == "same":
        found = looked_at(INPUTS / name, **keys)
        assert {key: getattr(found, key) for key in EXPECTED["clean"]} == EXPECTED["clean"]
        assert found.digest == DIGEST
    else:
        with pytest.raises(InputError, match="|".join(case["expect"])):
            looked_at(INPUTS / name, **keys)


FORMS = {
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "doubled-returns.csv": CLEAN.replace("\n", "\r\r\n"),
    "declared.csv": "sep=|\n" + FRAME.to_csv(sep="|", index=False),
    "titled.csv": "Export of 1 May, by topic, final\nSource:,helpdesk\n\n" + CLEAN,
    "joined.csv": CLEAN.replace("2020-04-01", "\ufeffdate,text,label\n2020-04-01"),
    "shouting.CSV": CLEAN.replace("date,text,label", " Created At ,TEXT,Label "),
    "own-names.csv": CLEAN.replace("date,text,label", "Tag der Meldung,Inhalt,Art"),
    "table.txt": CLEAN,
    "quoted.tsv": FRAME.to_csv(sep="\t", index=False),
    "all-quoted.tsv": FRAME.to_csv(sep="\t", index=False, quoting=csv.QUOTE_ALL),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "packed.csv.xz": lzma.compress(CLEAN.encode()),
    "packed-in-secret.csv": gzip.compress(CLEAN.encode()),
    "frames.csv.zst": b"".join(
        pa.compress(x.encode(), "zstd", True) for x in CLEAN.splitlines(True)
    ),
    "packed.zip": zipped({"posts.csv": CLEAN, "__MACOSX/._posts.csv": "x"}),
    "lines.json": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.txt": LINES,
    "wrapped.json": json.dumps({"title": "Export", "results": RECORDS}, indent=2),
    "pages.jsonl": json.dumps({"data": RECORDS}) + '\n{"meta": {"result_count": 0}}\n',
    "stream.jsonl": "".join(f'{{"data": {line}}}\n' for line in LINES.splitlines()),
    "tweets.js": "window.YTD.tweets.part0 = " + json.dumps([{"tweet": r} for r in RECORDS]),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    **{f"{o}.json": FRAME.to_json(orient=o) for o in ("columns", "index", "split", "table")},
}


@pytest.mark.parametrize("name", FORMS)
def test_other_forms_give_the_same_rows(tmp_path, name):
    assert looked_at(saved(tmp_path, name, FORMS[name])).digest == DIGEST


def test_a_dataframe_gives_the_same_rows():
    typed = FRAME.assign(
        date=pd.to_datetime(FRAME["date"]), label=FRAME["label"].astype("category")
    )
    zoned = typed.assign(date=typed["date"].dt.tz_localize("UTC").dt.tz_convert("America/Lima"))
    monthly = typed.assign(date=typed["date"].dt.to_period("M"))
    for frame in (FRAME, typed, zoned, monthly, typed.set_index("date")):
        assert looked_at(frame).digest == DIGEST


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    path = saved(tmp_path, "posts.csv", CLEAN.encode(encoding))
    assert looked_at(path, encoding=encoding).digest == DIGEST
    with pytest.raises(InputError, match="--encoding"):
        looked_at(path)


def test_the_digest_follows_text_label_and_month(tmp_path):
    swapped = CLEAN.replace("order,billing", "order,bug").replace("before,bug", "before,billing")
    for changed in (
        CLEAN.replace("My card", "my card"),
        CLEAN.replace("-10-01", "-11-01"),
        swapped,
    ):
        assert looked_at(saved(tmp_path, "posts.csv", changed)).digest != DIGEST


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "text,label\nfine,a\none, two,b\n", "line 3: 3 cells"),
        ("a.csv", 'text,label\nfine,a\n"open,b\nnext,a\n', "line 3.*quotation"),
        ("a.csv", 'id,text,label\n1,"open,a\n2,a 5",b\n', "line 2.*takes in"),
        ("a.csv", "date,text,label\n2020-01-01,whole,a\n2020-01-02,cut sh", "line 3.*cut short"),
        ("a.csv", CLEAN.partition("\n")[2], "no header"),
        ("a.csv", "tweet,body\na,b\n", "'tweet' or 'body'.*--text"),
        ("a.csv", "text,text\na,b\n", "2 columns named 'text'"),
        ("a.csv", "text,label\n,a\n", "no rows left .1 with empty text"),
        ("a.csv", "", "no rows"),
        ("a.csv", "<!DOCTYPE html><html>", "web page"),
        ("a.csv", "version https://git-lfs.github.com/spec/v1\n", "git lfs"),
        ("a.jsonl", LINES[:-20], "line 18.*cut short"),
        ("a.jsonl", LINES.replace('"NA"', "NA"), "line 3: this is not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": ["x", "y"]}', r"line 1: .*'x'.*several labels"),
        ("a.json", json.dumps(RECORDS)[:-1], "cut short"),
        ("a.json", "[1, 2]", "must be a JSON object"),
        ("a.jsonl.zst", pa.compress(LINES.encode(), "zstd", True)[:-9], "cut short"),
        ("a.parquet", (INPUTS / "typed.parquet").read_bytes()[:-9], "cut short"),
        ("a.xlsx", (INPUTS / "workbook.xlsx").read_bytes()[:-99], "not a workbook"),
        ("a.zip", zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_broken_or_ambiguous_file_is_refused(tmp_path, name, content, words):
    with pytest.raises(InputError, match=words):
        looked_at(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    "raw",
    [
        ['"opens here', "plain", 'and closes here"'],
        ['"Quoted whole"', "plain"],
        ['"Yes, she said"', 'a 5" screen'],
        ["a lone\rreturn", "a line\u2028separator", "and\x0cmore"],
    ],
)
def test_an_unquoted_tsv_keeps_its_marks(tmp_path, raw):
    content = "text\tlabel\n" + "".join(f"{text}\ta\n" for text in raw)
    assert texts(saved(tmp_path, "a.tsv", content)) == raw


@pytest.mark.parametrize("delimiter", ",;\t")
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path, delimiter):
    rng = random.Random(0)
    for _ in range(60):
        given = ["a" + "".join(rng.choices('a ,;\n"é\\', k=6)) + "z" for _ in range(5)]
        writer = csv.writer(buffer := io.StringIO(), delimiter=delimiter)
        writer.writerows([("text", "label"), *((text, "x") for text in given)])
        assert texts(saved(tmp_path, "a.csv", buffer.getvalue())) == given


def test_rows_may_end_in_returns_while_cells_hold_line_feeds(tmp_path):
    content = 'text,label\r"a\nb\nc",x\r"d\ne",y\r'
    assert texts(saved(tmp_path, "a.csv", content)) == ["a\nb\nc", "d\ne"]


def test_plain_text_is_one_text_to_a_line(tmp_path):
    given = ["First, a comma", '"Then a quote', "and the last"]
    assert texts(saved(tmp_path, "a.txt", "\r\n".join(given) + "\r\n\r\n")) == given


def test_a_long_tweet_is_read_whole_and_half_an_emoji_is_marked(tmp_path):
    content = '{"text": "The sta…", "extended_tweet": {"full_text": "The start and end \\ud83d"}}'
    assert texts(saved(tmp_path, "a.jsonl", content)) == ["The start and end \ufffd"]


def test_a_post_is_not_taken_for_a_wrapper_of_its_replies(tmp_path):
    content = json.dumps({"text": "The post", "replies": RECORDS})
    assert texts(saved(tmp_path, "a.jsonl", content)) == ["The post"]


def test_json_is_read_across_its_buffer(tmp_path, monkeypatch):
    monkeypatch.setattr("worthit.files.formats.documents._CHUNK", 7)
    for content in (LINES, json.dumps(RECORDS), json.dumps(RECORDS, indent=1)):
        assert looked_at(saved(tmp_path, "a.json", content)).digest == DIGEST


def workbook(sheets, merged=()):
    """The least that makes an xlsx, from {sheet: {cell: text}}."""
    members, listed, related = {}, "", ""
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    for n, (name, cells) in enumerate(sheets.items()):
        listed += f'<sheet name="{name}" sheetId="{n + 1}" r:id="s{n}"/>'
        related += f'<Relationship Id="s{n}" Type="/worksheet" Target="worksheets/{n}.xml"/>'
        rows = "".join(
            f'<row><c r="{cell}" t="inlineStr"><is><t>{text}</t></is></c></row>'
            for cell, text in cells.items()
        )
        members[f"xl/worksheets/{n}.xml"] = (
            f"<worksheet><sheetData>{rows}</sheetData><mergeCells>{merges}</mergeCells></worksheet>"
        )
    with zipfile.ZipFile(INPUTS / "workbook.xlsx") as sample:
        members["_rels/.rels"] = sample.read("_rels/.rels")
    members["xl/workbook.xml"] = f'<workbook xmlns:r="r"><sheets>{listed}</sheets></workbook>'
    members["xl/_rels/workbook.xml.rels"] = f"<Relationships>{related}</Relationships>"
    return zipped(members)


def test_a_workbook_needs_one_sheet_with_a_table(tmp_path):
    table = {"A1": "text", "B1": "label", "A2": "hello", "B2": "a"}
    found = looked_at(saved(tmp_path, "a.xlsx", workbook({"Notes": {"A1": "Hi"}, "Posts": table})))
    assert found.rows == 1
    assert "only the sheet 'Posts'" in found.warnings[0]
    with pytest.raises(InputError, match="'2019' and '2020'"):
        looked_at(saved(tmp_path, "a.xlsx", workbook({"2019": table, "2020": table})))
    assert texts(tmp_path / "a.xlsx", table="2020") == ["hello"]
    assert texts(tmp_path / "a.xlsx", table="2020", header=False, text="#2") == ["label", "a"]
    with pytest.raises(InputError, match=r"limit of .* cells"):
        looked_at(saved(tmp_path, "a.xlsx", workbook({"Far": table | {"ZZ100000": "x"}})))


def pairs(path):
    table = read_rows(Source((path,), wants=frozenset({"label", "date"}))).table
    return [(row["text"], row["label"]) for row in table.to_pylist()]


def test_a_merged_cell_fills_its_rows_wherever_the_table_stands(tmp_path):
    cells = {"C2": "Tickets", "C3": "label", "D3": "text", "C5": "x", "D5": "a", "D6": "b"}
    cells |= {"D7": "c", "C8": "y", "D8": "d", "D10": "e"}
    book = workbook({"Posts": cells}, ["C2:D2", "C3:C4", "D3:D4", "C5:C6", "C8:C10"])
    expected = [("a", "x"), ("b", "x"), ("c", None), ("d", "y"), ("e", "y")]
    assert pairs(saved(tmp_path, "a.xlsx", book)) == expected


QUOTING = ["plain", 'a 5"', 'say "hi", twice', r"C:\temp", '"all"', 'two\n"lines"', "end"]


@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.tsv", "\t"), ("a.txt", " ")])
@pytest.mark.parametrize("late", [0, 300])
@pytest.mark.parametrize("row_names", [False, True])
def test_spark_s_and_r_s_quotes_and_row_names(tmp_path, name, mark, late, row_names):
    rows = [*(f"row {n}" for n in range(late)), *QUOTING]
    lines = [
        mark.join([f'"{n}"'] * row_names + ['"' + text.replace('"', r"\"") + '"', '"x"'])
        for n, text in enumerate(rows)
    ]
    content = "\n".join([f'"text"{mark}"label"', *lines, ""])
    assert pairs(saved(tmp_path, name, content)) == [(text, "x") for text in rows]


def test_a_backslash_before_a_closing_mark_is_text_where_the_file_can_be_read_so(tmp_path):
    content = 'text,label\n"in C:\\",x\n"a \\""b\\""",y\n'
    assert pairs(saved(tmp_path, "a.csv", content)) == [("in C:\\", "x"), ('a \\"b\\"', "y")]


def test_a_delimiter_at_the_end_of_each_row_makes_no_row_names(tmp_path):
    content = "id,text,label\n1,a,x,\n2,b,y,\n3,c,x,\n"
    assert pairs(saved(tmp_path, "a.csv", content)) == [("a", "x"), ("b", "y"), ("c", "x")]


def test_a_survey_s_questions_are_no_row(tmp_path):
    rows = [["EndDate", "text", "label"], ["Enddatum", "What went wrong?", "Theme"]]
    rows += [[f"2023-01-0{n}", f"t{n}", "x"] for n in range(1, 6)]
    cells = {f"{c}{n}": v for n, row in enumerate(rows, 1) for c, v in zip("ABC", row, strict=True)}
    files = {"a.csv": "\n".join(map(",".join, rows)), "a.xlsx": workbook({"Survey": cells})}
    for name, content in files.items():
        assert pairs(saved(tmp_path, name, content)) == [(f"t{n}", "x") for n in range(1, 6)]
