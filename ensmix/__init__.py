"""Calibrated image classifiers for about the price of one network.

`__init__.pyi` lists the public names. They load on first use, so that `import ensmix` and
`ensmix --help` do not import JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
