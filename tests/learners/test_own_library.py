"""A user's model gives here what its own library gives, or it is refused with the reason."""

import json
import shutil

import numpy as np
import pandas as pd
import peft
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tiny import PADDED, tiny_model
from worlds import WORDS, findings, history, linear, planned, rows, write_toml

import worthit
from worthit import InputError
from worthit.engine import embed, packed
from worthit.engine.as_is import open_classifier
from worthit.engine.checking import Checked
from worthit.engine.hub import Located
from worthit.engine.usage import Usage
from worthit.learners.encode import Encode
from worthit.store.store import Store

pytestmark = pytest.mark.usefixtures("no_figures")

PLAIN = history(60, range(2016, 2018))
LABELS = sorted(set(PLAIN.label))
TYPED = ["[SEP]", "[URL]", "</s>", "<pad>", "[PAD]", "<mask>", "Goal", ""]
DATA = PLAIN.assign(
    text=[f"{text} {TYPED[n % 8]} {text[: n % 40]}".strip() for n, text in enumerate(PLAIN.text)]
)
TEXTS = list(DATA.text[:32])


@pytest.fixture(autouse=True)
def exact(monkeypatch, tmp_path):
    monkeypatch.setattr(embed, "resolve_precision", lambda *_: "fp32")
    monkeypatch.setenv("WORTHIT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def quick_path_only(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if "slowly" in record.message]


def classifier(folder, architecture="bert", names=LABELS, tokenizer=None, **config):
    """Write a classifier whose random weights are large, so that every token has a say."""
    tiny_model(folder, architecture, words=WORDS, initializer_range=0.5)
    reader = transformers.AutoTokenizer.from_pretrained(folder, **tokenizer or {})
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            folder, id2label=dict(enumerate(names)), **config
        )
        if architecture != "bertweet":
            reader.add_special_tokens({"extra_special_tokens": ["[URL]"]})
            model.resize_token_embeddings(len(reader), mean_resizing=False)
            reader.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


def by_pipeline(model, texts, tokenizer=None, **more):
    """Return each text's score for each class, in the order of the head."""
    given = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")
    names = list(given.model.config.id2label.values())
    said = given(list(texts), truncation=True, top_k=None, **more)
    return pd.DataFrame([{each["label"]: each["score"] for each in row} for row in said])[names]


def as_is(source, *options, data=DATA, **entry):
    model = {"name": "m", "learner": "as-is", "source": str(source), **entry}
    return linear(data, *options or ["keep"], models=[model], seeds=1)


def encoding(source, data=DATA, **entry):
    model = {"name": "m", "learner": "linear", "source": str(source), "ngrams": False, **entry}
    return linear(data, "keep", models=[model], seeds=1)


def answers(folder, study, data=DATA):
    """Return the texts that `keep` was scored on, and its answers."""
    said = findings(folder, study)[1].query("model == 'keep'")
    assert len(said) >= 40
    return list(data.text.iloc[said.row]), list(said.predicted)


def exported(folder, study, cli, option="keep"):
    study["tasks"][0]["file"].to_csv(folder / "data.csv", index=False)
    toml = write_toml(
        folder / "s.toml", study | {"tasks": [study["tasks"][0] | {"file": "data.csv"}]}
    )
    where = "--store", folder / "store", "--out", folder / "export"
    ended = cli("export", toml, "--option", option, *where)
    assert ended.code == 0, ended.err
    return folder / "export"


def keys_of(folder, study):
    return set(planned(folder, study).graph.jobs)


def keys_before(folder, study, monkeypatch):
    """Return the keys of a release that read nothing of a model's conventions."""
    with monkeypatch.context() as old:
        old.setattr("worthit.replay.sources._conventions", lambda origin, *_: origin.conventions)
        return keys_of(folder, study)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "modernbert", "bertweet", PADDED])
def test_special_tokens_and_cuts_are_the_pipelines(architecture, tmp_path, quick_path_only):
    settings = {"truncation_side": "left", "model_max_length": 20}
    folder = classifier(tmp_path, architecture, tokenizer=settings)
    texts = [*TEXTS, "@ann isn't https://a.b/c"]
    expected = by_pipeline(str(folder), texts).to_numpy()
    assert worthit.load(folder).predict_proba(texts) == pytest.approx(expected, abs=2e-4)


def test_the_replay_and_exports_answer_as_the_pipeline(tmp_path, cli, quick_path_only):
    folder = classifier(
        tmp_path / "m", tokenizer={"truncation_side": "left", "model_max_length": 9}
    )
    study = as_is(folder, "keep", warm := "fresh-labels:all+warm", finetune={"epochs": 1})
    texts, said = answers(tmp_path, study)
    assert said == list(by_pipeline(str(folder), texts).idxmax(axis=1)) and len(set(said)) > 1
    assert worthit.load(exported(tmp_path, study, cli)).predict(texts) == said
    shutil.rmtree(tmp_path / "export")
    out = exported(tmp_path, study, cli, warm)
    readers = [transformers.AutoTokenizer.from_pretrained(each) for each in (folder, out)]
    assert readers[0](texts, truncation=True) == readers[1](texts, truncation=True)
    expected = by_pipeline(str(out), texts).to_numpy()
    assert worthit.load(out).predict_proba(texts) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("learner", [as_is, encoding])
@pytest.mark.parametrize(
    ("settings", "data", "wrong"),
    [
        ({}, PLAIN, False),
        ({}, DATA, True),
        ({"model_max_length": 9}, PLAIN, True),
        (
            {"model_max_length": 100, "truncation_side": "left"},
            PLAIN.assign(text=PLAIN.text.str[:80]),
            False,
        ),
        ({"truncation_side": "left"}, PLAIN.assign(text=(PLAIN.text + " ") * 30), True),
    ],
    ids=["ordinary", "typed tokens", "a lower limit", "no text is cut", "cut from the left"],
)
def test_only_wrong_results_get_new_keys(learner, settings, data, wrong, tmp_path, monkeypatch):
    study = learner(classifier(tmp_path / "m", tokenizer=settings), data=data)
    before, now = keys_before(tmp_path, study, monkeypatch), keys_of(tmp_path, study)
    assert before.isdisjoint(now) if wrong else before == now


def test_transformers_takes_over_where_the_quick_path_differs(tmp_path, monkeypatch, caplog):
    folder, right = classifier(tmp_path), packed.class_logits
    monkeypatch.setattr(packed, "class_logits", lambda *given: right(*given).flip(1))
    model, expected = open_classifier(folder, 128), by_pipeline(str(folder), TEXTS).to_numpy()
    assert np.vstack([model(TEXTS[:9]), model(TEXTS[9:])]) == pytest.approx(expected, abs=2e-4)
    monkeypatch.setattr(
        packed, "hidden_states", lambda _, batch: torch.ones(len(batch.picks_N), 32)
    )
    expected = SentenceTransformer(str(folder)).encode(TEXTS, normalize_embeddings=True)
    assert embed.open_encoder(folder, 128, Usage())(TEXTS) == pytest.approx(expected, abs=2e-4)
    assert caplog.text.count("transformers runs it") == 2


def test_a_multi_label_head_has_sigmoids_and_cannot_answer_with_one_label(tmp_path):
    folder = classifier(tmp_path / "m", problem_type="multi_label_classification")
    expected = by_pipeline(str(folder), TEXTS).to_numpy()
    assert open_classifier(folder, 128)(TEXTS) == pytest.approx(expected, abs=2e-4)
    with pytest.raises(InputError, match="several labels or none"):
        planned(tmp_path, as_is(folder))


def test_one_logit_decides_between_two_labels(tmp_path, cli):
    folder = classifier(tmp_path / "m", names=["LABEL_0"])
    data = DATA.assign(label=np.where(DATA.label == LABELS[0], "ham", "spam"))
    for some, said in (DATA, "between two labels"), (data, "a high one means"):
        with pytest.raises(InputError, match=said):
            planned(tmp_path, as_is(folder, data=some))
    study = as_is(folder, data=data, labels={"LABEL_0": "ham"})
    texts, said = answers(tmp_path, study)
    high = by_pipeline(str(folder), texts).LABEL_0 > 0.5
    assert said == list(np.where(high, "ham", "spam")) and len(set(said)) == 2
    assert worthit.load(exported(tmp_path, study, cli)).predict(texts) == said


@pytest.mark.parametrize(
    ("head", "said"),
    [
        ({"names": ["entailment", "neutral", "contradiction"]}, "is an NLI model"),
        ({"names": ["stars"], "problem_type": "regression"}, "gives numbers"),
    ],
)
def test_a_head_that_is_no_classifier_of_texts_is_refused(head, said, tmp_path):
    data = DATA.replace(LABELS[0], "neutral")
    with pytest.raises(InputError, match=said):
        planned(tmp_path, as_is(classifier(tmp_path / "m", **head), data=data))


@pytest.mark.parametrize("architecture", ["roberta", "bert"])
def test_a_peft_adapter_answers_as_in_peft(architecture, tmp_path, cli):
    base = tiny_model(tmp_path / "base", architecture, words=WORDS, initializer_range=0.5)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=3)
    lora = peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)
    peft.get_peft_model(model, lora).save_pretrained(tmp_path / "adapter")
    study = as_is(tmp_path / "adapter", labels={f"LABEL_{n}": y for n, y in enumerate(LABELS)})
    if architecture == "bert":  # a masked-LM checkpoint has no pooler, and PEFT saves none
        with pytest.raises(InputError, match=r"pooler.*modules_to_save"):
            planned(tmp_path, study)
        return
    texts, said = answers(tmp_path, study)
    theirs = peft.AutoPeftModelForSequenceClassification.from_pretrained(
        tmp_path / "adapter", num_labels=3
    )
    batch = transformers.AutoTokenizer.from_pretrained(base)(
        texts, padding=True, return_tensors="pt"
    )
    expected = theirs.eval()(**batch).logits.softmax(1).detach().numpy()
    assert said == [LABELS[n] for n in expected.argmax(1)]
    served = worthit.load(exported(tmp_path, study, cli))
    assert served.predict_proba(texts) == pytest.approx(expected, abs=1e-3)


def sentence_model(folder, pooling="mean", dense=False, include_prompt=True, **settings):
    base = tiny_model(folder / "base", "roberta", words=WORDS, initializer_range=0.3)
    steps = [modules.Transformer(str(base), max_seq_length=settings.pop("length", None))]
    steps.append(modules.Pooling(32, pooling, include_prompt))
    if dense:
        steps += [modules.Dense(steps[1].get_embedding_dimension(), 24), modules.Normalize()]
        steps.append(modules.Dense(24, 16, False, torch.nn.GELU(), use_residual=True))
    SentenceTransformer(modules=[*steps, modules.Normalize()], **settings).save(str(folder / "m"))
    return folder / "m"


def stored_features(folder, study):
    """Run a study, and return the texts of one period with the features that it stored."""
    findings(folder, study)
    graph = planned(folder, study).graph
    job = next(job for job in graph.jobs.values() if isinstance(job, Encode))
    part = graph.parts[job.texts.digest]
    return part.table["text"].take(part.index).to_pylist(), job.read(Store(folder / "store"))


QUERY = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}


@pytest.mark.parametrize(
    "settings",
    [
        {"pooling": "cls", "length": 12},
        {"pooling": ("max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"), "dense": True},
        {"truncate_dim": 8, **QUERY},
        {"pooling": ("mean", "max", "weightedmean"), "include_prompt": False, **QUERY},
    ],
    ids=["cls", "dense", "prompt", "prompt left out"],
)
def test_features_are_those_of_sentence_transformers(settings, tmp_path, quick_path_only):
    folder = sentence_model(tmp_path, **settings)
    texts, ours = stored_features(tmp_path, encoding(folder))
    expected = SentenceTransformer(str(folder)).encode(texts, normalize_embeddings=True)
    assert ours == pytest.approx(expected, abs=1e-3)


def test_a_folder_of_an_older_sentence_transformers_and_a_prompt_of_the_study(tmp_path):
    folder = sentence_model(tmp_path)
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    (folder / "1_Pooling/config.json").write_text(
        json.dumps({"word_embedding_dimension": 32} | flags)
    )
    (folder / "sentence_bert_config.json").write_text(
        '{"max_seq_length": 30, "do_lower_case": true}'
    )
    texts, ours = stored_features(tmp_path, encoding(folder, prompt="Query: "))
    theirs = SentenceTransformer(str(folder))
    expected = theirs.encode(texts, prompt="Query: ", normalize_embeddings=True)
    assert ours == pytest.approx(expected, abs=1e-3)


def test_e5_gets_the_prompt_of_its_model_card(tmp_path, world_model, monkeypatch):
    monkeypatch.setattr("worthit.engine.hub._locate", lambda *_: Located(world_model, "sha256:0"))
    for entry, prompt in ({}, "query: "), ({"prompt": ""}, ""):
        jobs = planned(tmp_path, encoding("intfloat/e5-small-v2", **entry)).graph.jobs.values()
        assert {job.usage.prompt for job in jobs if isinstance(job, Encode)} == {prompt}


def test_a_plain_sentence_model_keeps_its_keys_until_its_modules_change(tmp_path, monkeypatch):
    study = encoding(folder := sentence_model(tmp_path), data=PLAIN)
    assert keys_of(tmp_path, study) == (before := keys_before(tmp_path, study, monkeypatch))
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    assert keys_of(tmp_path, study).isdisjoint(before)
    listed = (folder / "modules.json").read_text()
    (folder / "modules.json").write_text(listed.replace(".Normalize", ".LSTM"))
    with pytest.raises(InputError, match="its modules are Transformer, Pooling, LSTM"):
        planned(tmp_path, study)


def test_an_export_keeps_the_features_that_its_head_was_trained_on(tmp_path, cli, monkeypatch):
    source = sentence_model(tmp_path, "cls", dense=True, length=12, **QUERY)
    data, option = pd.concat([DATA, rows(2018, 60)], ignore_index=True), "fresh-labels:all+window:1"

    def replayed_and_exported(folder):
        """The replay serves 2018 with the classifier that is exported after 2017."""
        decision = {"decision": {"options": [option], "score_on": "all"}}
        said = findings(folder, encoding(source, data) | decision)[1]
        said = said[(said.model == option) & (said.period == "2018")]
        out = exported(folder, encoding(source) | decision, cli, option)
        return list(data.text[said.row]), list(said.predicted), out / "worthit.json"

    texts, said, manifest = replayed_and_exported(tmp_path)
    assert worthit.load(manifest.parent).predict(texts) == said and len(set(said)) > 1
    assert json.loads(manifest.read_text())["format"] == 2
    # A release that took the mean over training's tokens wrote no `usage`.
    with monkeypatch.context() as then:
        then.setattr("worthit.replay.sources._conventions", lambda origin, *_: origin.conventions)
        then.setattr(embed, "Checked", lambda f, n, usage, *rest: Checked(f, n, None, *rest))
        texts, said, manifest = replayed_and_exported(tmp_path / "old")
    written = json.loads(manifest.read_text())
    assert written.pop("usage") and written["format"] == 1
    manifest.write_text(json.dumps(written))
    assert worthit.load(manifest.parent).predict(texts) == said


def test_a_setfit_head_is_never_dropped_in_silence(tmp_path, cli):
    folder = sentence_model(tmp_path)
    (folder / "model_head.pkl").write_bytes(b"never opened")
    history(200).to_csv(tmp_path / "data.csv", index=False)
    ended = cli("ask", tmp_path / "data.csv", "--model", folder, "--out", tmp_path / "out")
    assert ended.code == 2 and all(
        w in ended.err for w in ("pickle", "--predictions", "--estimator")
    )
    with pytest.raises(InputError, match="SetFit"):
        planned(tmp_path, as_is(folder))
    assert any("SetFit" in warning for warning in planned(tmp_path, encoding(folder)).warnings)
