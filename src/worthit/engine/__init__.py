"""Training and inference. The only package that imports torch or transformers."""
