from tfrio._proto_json import field, integer, lookup, parse_object, typed  # noqa: F401
from tfrio._storage import reading_metadata as reading  # noqa: F401
