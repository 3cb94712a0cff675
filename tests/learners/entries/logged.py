def entry(folder, world_model):
    return {"predictions": "predicted"}
