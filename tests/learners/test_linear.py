import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from tiny import PACKED, PADDED, tiny_model
from worlds import WORDS, findings, history, linear, rows, write_toml

from worthit.engine import embed
from worthit.engine.tokens import tokenize
from worthit.learners import ngrams, ridge

TEXTS = ["A tiny  text", "text, TEXT again", "日本語のテキスト 🙂", "a", "ｆｕｌｌ width"]


def test_the_n_grams_are_scikit_learns():
    """Hashes name the columns, so compare what does not depend on their order."""
    texts = ["a tiny text", "texts and the tiny ones", "日本語のテキスト", "the"]
    bag = ngrams.bag_of(pa.array(texts))
    ours = bag.counts @ bag.grams
    theirs = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5)).fit_transform(texts)
    assert (ours @ ours.T).toarray() == pytest.approx((theirs @ theirs.T).toarray())


def test_a_texts_features_do_not_depend_on_its_company():
    whole, alone = ngrams.bag_of(pa.array(TEXTS)), [ngrams.bag_of(pa.array([t])) for t in TEXTS]
    for bag in (whole.take(np.arange(len(TEXTS))), ngrams.join(alone)):
        assert ((bag.counts @ bag.grams) != (whole.counts @ whole.grams)).nnz == 0


def test_the_hashes_never_change():
    assert sorted(ngrams.bag_of(pa.array(["Ab"])).grams.indices) == [
        496426,
        1482287,
        2366974,
        2595798,
        3812950,
        3940451,
    ]


def test_it_solves_what_scikit_learns_ridge_does(monkeypatch):
    monkeypatch.setattr(ridge, "_TOLERANCE", 1e-4)
    data = rows(1, 300, shares=(5, 2, 1), noise=0.4)
    bag, codes = ngrams.bag_of(pa.array(data.text)), np.unique(data.label, return_inverse=True)[1]
    weights = ridge.balanced(codes, np.linspace(0.1, 1, 300, dtype=np.float32))
    head = ridge.fit(ridge.Features(bag, None), codes, weights, lambda: None)
    factors, hot = head.weighting.apply(bag), np.eye(3)[codes]
    theirs = Ridge(2, fit_intercept=False, solver="cholesky").fit(
        (factors.texts @ factors.words).toarray(), hot - np.average(hot, 0, weights), weights
    )
    sharpness = np.linalg.norm(head.of_grams) / np.linalg.norm(theirs.coef_)
    assert head.of_grams.T / sharpness == pytest.approx(theirs.coef_, abs=2e-3)


def test_with_an_encoder_it_solves_the_same_on_one_thread_or_two(monkeypatch):
    monkeypatch.setattr(ridge, "_TOLERANCE", 1e-4)
    data = rows(1, 300, noise=0.4)
    bag, codes = ngrams.bag_of(pa.array(data.text)), np.unique(data.label, return_inverse=True)[1]
    dense = np.random.default_rng(0).normal(codes[:, None] / 3, size=(300, 8)).astype(np.float32)
    dense /= np.linalg.norm(dense, axis=1, keepdims=True)
    heads = []
    for count in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        heads += [ridge.fit(ridge.Features(bag, dense), codes, np.ones(300, "f4"), lambda: None)]
    one, two = (np.vstack([head.of_grams, head.of_dense, head.bias]) for head in heads)
    assert (one == two).all()

    factors, hot, centred = heads[1].weighting.apply(bag), np.eye(3)[codes], dense - dense.mean(0)
    scale = 0.7 / np.sqrt((centred**2).sum(axis=1).mean())
    features = np.hstack([(factors.texts @ factors.words).toarray(), scale * centred])
    theirs = Ridge(2, fit_intercept=False, solver="cholesky").fit(features, hot - hot.mean(0)).coef_
    ours = np.vstack([heads[1].of_grams, heads[1].of_dense / scale]).T
    assert ours * np.linalg.norm(theirs) / np.linalg.norm(ours) == pytest.approx(theirs, abs=2e-3)


@pytest.mark.parametrize("noise", [0.3, 0.7])
def test_its_confidence_is_near_its_accuracy(noise):
    train, test = rows(1, 1500, noise=noise), rows(2, 1500, noise=noise)
    names, codes = np.unique(train.label, return_inverse=True)
    old, new = (ridge.Features(ngrams.bag_of(pa.array(d.text)), None) for d in (train, test))
    chances = ridge.fit(old, codes, np.ones(1500, np.float32), lambda: None).probabilities(new)
    accuracy = (names[chances.argmax(axis=1)] == test.label).mean()
    assert accuracy == pytest.approx(1 - 2 / 3 * noise, abs=0.04)
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


@pytest.mark.parametrize("classes", [1, 2, 150])
def test_any_number_of_classes(classes):
    codes = np.arange(300) % classes
    features = ridge.Features(
        ngrams.bag_of(pa.array([f"class{c:03d}x n{n}" for n, c in enumerate(codes)])), None
    )
    head = ridge.fit(features, codes, np.ones(300, np.float32), lambda: None)
    assert list(head.probabilities(features).argmax(axis=1)) == list(codes)


@pytest.mark.parametrize("architecture", [*PACKED[:5:2], "distilbert", PADDED])
def test_an_encoders_features_are_those_of_plain_transformers(architecture, tmp_path, monkeypatch):
    monkeypatch.setattr(embed, "resolve_precision", lambda *_: "fp32")
    folder, texts = tiny_model(tmp_path, architecture, words=WORDS), ["goal", *rows(1, 9).text]
    batch = transformers.AutoTokenizer.from_pretrained(folder)(
        texts, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        hidden = transformers.AutoModel.from_pretrained(folder)(
            batch.input_ids, batch.attention_mask
        )[0]
    expected = torch.nn.functional.normalize((hidden * batch.attention_mask[..., None]).sum(1))
    assert embed.open_encoder(folder, 64, None).quick(tokenize(folder, texts, 64)) == pytest.approx(
        expected.numpy(), abs=1e-5
    )


def test_each_text_is_encoded_once_and_the_encoder_alone_can_serve(
    tmp_path, world_model, monkeypatch, no_figures
):
    encoded, plain = [], embed._features
    monkeypatch.setattr(
        embed,
        "_features",
        lambda *given, **how: encoded.append(len(given[2])) or plain(*given, **how),
    )
    model = {"name": "m", "learner": "linear", "source": str(world_model), "ngrams": False}
    study = linear(
        history(150), "fresh-labels:{20,all}", "fresh-labels:20+uncertain", models=[model]
    )
    found, _ = findings(tmp_path, study)
    assert encoded == [150] * 4
    assert found.decisions[0].options[0].score > 45 > found.decisions[0].guessing


def test_a_run_on_n_grams_imports_no_torch_and_workers_give_the_same_scores(tmp_path, no_figures):
    data = history(100, noise=0.4)
    data.to_csv(tmp_path / "data.csv")
    options = "fresh-labels:20+{uncertain,when:1}"
    code = (
        "import sys, worthit\n"
        "if __name__ == '__main__':\n"
        "    worthit.run('study.toml', workers=2)\n"
        "    worthit.run('study.toml', store='other', out='other/report')\n"
        "    sys.exit('torch' in sys.modules)"
    )
    write_toml(tmp_path / "study.toml", linear("data.csv", options))
    (tmp_path / "main.py").write_text(code)
    subprocess.run([sys.executable, "main.py"], cwd=tmp_path, check=True)
    files = [tmp_path / folder / "predictions.parquet" for folder in ("report", "other/report")]
    assert files[0].read_bytes() == files[1].read_bytes()
