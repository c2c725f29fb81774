from tfrio._storage.output.files import LocalOutput

__all__ = ["LocalOutput"]
