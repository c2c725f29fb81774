"""TFRecord files as batches of PyTorch tensors."""

from tfrio._arguments import import_extra

import_extra("torch", "torch")

from tfrio.torch._dataset import Dataset  # noqa: E402
from tfrio.torch._loader import Loader  # noqa: E402
from tfrio.torch._tensors import collate  # noqa: E402

__all__ = ["Dataset", "Loader", "collate"]
