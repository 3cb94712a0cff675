import numpy as np
import pytest
from tiny import tiny_model

from worthit.engine.devices import gpu_count

WORDS = ["good", "bad", "film", "very", "the", "plot", "was", "not", "quite", "long"]
NO_DROPOUT = {
    "distilbert": {"dropout": 0.0, "attention_dropout": 0.0, "seq_classif_dropout": 0.0},
    "modernbert": {},
}
NO_BERT_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Gives a tiny model's folder. Its weights are large, so that attention has a say."""
    made = {}

    def make(architecture="bert", *, dropout=True, **settings):
        key = architecture, dropout, tuple(settings.items())
        if key not in made:
            if not dropout:
                settings |= NO_DROPOUT.get(architecture, NO_BERT_DROPOUT)
            folder = tmp_path_factory.mktemp(architecture)
            made[key] = tiny_model(
                folder, architecture, words=WORDS, initializer_range=0.2, **settings
            )
        return made[key]

    return make


@pytest.fixture(scope="session")
def texts():
    random = np.random.default_rng(0)
    return [" ".join(random.choice(WORDS, random.integers(1, 24))) for _ in range(30)]


@pytest.fixture(scope="session")
def labels(texts):
    return np.array([min(2, text.count("good")) for text in texts])


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    if request.param != "cpu" and not gpu_count():
        pytest.skip("needs a GPU")
    return request.param
