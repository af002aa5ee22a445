"""Makes GPU projects run, with a CUDA toolkit and cuDNN for each environment.

The command line is the public interface. Of the Python names only `__version__` is.
"""

__version__ = "0.3.0"
