"""GRIMM's own way to write a line break."""

from worthit.files.hashes import text_key
from worthit.tasks.presets import load_preset


def test_its_marks_become_line_breaks(tmp_path):
    (tmp_path / "train.tsv").write_text("text\tHOF\none[NEWLINE]two[NEWLINE]\tHateful\n")
    (tmp_path / "test.tsv").write_text("text\tHOF\nplain\tHateful\n")
    [task] = load_preset("grimm", tmp_path, None)
    rows = task.train.table.select(["text", "label", "key"]).to_pylist()
    assert rows == [{"text": "one\ntwo", "label": "Hateful", "key": text_key("one two")}]
    assert task.train.warnings == []
