"""How to train and predict: one file for each learner."""
