"""Training and inference. The only package that imports torch or transformers."""

import os

from worthit.engine.spinning import limit_spinning

# Makes fp32 products the same for any number of threads, so that two workers give the scores
# of one. MKL reads it at its first product.
os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")
# Given a .bin file, transformers would ask the Hub in the background to convert it.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
limit_spinning()
