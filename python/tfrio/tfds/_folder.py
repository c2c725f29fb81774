from tfrio._storage import TfdsFolder as Folder  # noqa: F401

FEATURES = "features.json"
