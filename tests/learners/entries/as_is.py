from tiny import tiny_classifier
from worlds import rows


def entry(folder, world_model):
    return {
        "learner": "as-is",
        "source": str(tiny_classifier(folder / "m", world_model, rows(1, 200))),
    }
