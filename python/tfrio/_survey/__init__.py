"""What records hold, for choosing a schema and for showing to people."""

import lazy_loader

# `__init__.pyi` lists the names. Each loads on first use, since a reader needs few of them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
