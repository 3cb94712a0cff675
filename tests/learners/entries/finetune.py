def entry(folder, world_model):
    return {"source": str(world_model), "finetune": {"epochs": 15}}
