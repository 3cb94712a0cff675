def entry(folder, world_model):
    return {"learner": "linear", "source": str(world_model)}
