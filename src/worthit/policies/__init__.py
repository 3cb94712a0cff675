"""What to train and when: one file for each term of an option."""
