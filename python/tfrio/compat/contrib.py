"""`tf.contrib`: the transformations for `Dataset.apply`, and HParams."""

from types import SimpleNamespace
from typing import Any

from tfrio.compat._coverage import Namespace, module_getattr
from tfrio.compat.data import experimental as data

__all__ = ["data", "training"]
__getattr__ = module_getattr("tf.contrib")


class HParams(SimpleNamespace):
    """Holds its keyword arguments as attributes."""

    def values(self) -> dict[str, Any]:
        return dict(vars(self))

    def add_hparam(self, name: str, value: Any) -> None:
        """Set the attribute `name` to `value`."""
        setattr(self, name, value)

    set_hparam = add_hparam


training = Namespace(_owner="tf.contrib.training", HParams=HParams)
