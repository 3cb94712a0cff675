"""Is updating your language model worth its cost?"""
