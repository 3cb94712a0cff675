"""Training and inference. The only package that imports torch or transformers."""

import os

# Makes fp32 products the same for any number of threads, so that two workers give the scores
# of one. MKL reads it at its first product.
os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")
# A thread that waits for another spins, by default for milliseconds. On a busy machine that took
# four times the CPU time, and so the energy, of the work itself. OpenMP reads these as it loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")  # GNU's
    os.environ.setdefault("KMP_BLOCKTIME", "1")  # Intel's and LLVM's, in milliseconds
# Given a .bin file, transformers would ask the Hub in the background to convert it.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
