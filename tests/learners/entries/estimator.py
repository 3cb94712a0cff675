from worlds import write_pipeline


def entry(folder, world_model):
    return {"estimator": write_pipeline(folder), "folder": str(folder)}
