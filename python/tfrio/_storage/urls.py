"""The text of fsspec URLs, and errors that name them."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections.abc import Iterable, Iterator

from tfrio._errors import Error

# Passwords hold slashes too, as AWS's keys do, but then they are not a port's digits.
_PASSWORD = re.compile(r"(://[^/:?#\[]*):(?:(?![\d:]*/|:)[^@\s]*@)?(?:[^/?#\s]*@)?(?<=@)")
_TOKEN_AS_USER = re.compile(r"(https?://)[^/:?#\s]+@")
# A quote or a space ends a URL in a message, unless more of the query follows it.
_IN_QUERY = r"""(?!::)[^\s'"]|'(?='?[\w%&])| (?=[^\n:]*&[\w-]+=)"""
# Outside the web, a question mark is more often a wildcard or a part of a name.
_QUERY = re.compile(rf"(https?://[^?]*\?|://[^?\s]*\?(?=[\w.-]+=))((?:{_IN_QUERY})+)")
_HARMLESS_PARAMETERS = ("name", "file", "filename", "path")
# What S3, GCS, CloudFront and Azure add to a URL to sign it.
_SIGNING_PARAMETER = re.compile(
    r"(x-amz-[\w-]+|x-goog-[\w-]+|signature|expires|policy|key-pair-id|awsaccesskeyid"
    r"|googleaccessid|sig|s[eprstv]|sip|spr|srt|sk(oid|tid|[estv]))=",
    re.IGNORECASE,
)
_ERRNO_OF_STATUS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
_ERRNO_OF_CLASS = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    PermissionError: errno.EACCES,
    NotADirectoryError: errno.ENOTDIR,
    IsADirectoryError: errno.EISDIR,
    ConnectionRefusedError: errno.ECONNREFUSED,
    TimeoutError: errno.ETIMEDOUT,
}
_CALLERS_MISTAKES = (TypeError, ValueError, NotImplementedError)


def redacted(text: str) -> str:
    """Hide the passwords and the queries of the URLs in `text`."""

    def hidden(parameter: str) -> str:
        key, equals, value = parameter.partition("=")
        if key in _HARMLESS_PARAMETERS:
            return parameter
        return f"{key}=***" if equals and value.strip("=") else "***"

    return _QUERY.sub(
        lambda query: query[1] + "&".join(map(hidden, query[2].split("&"))), _without_password(text)
    )


def without_credentials(url: str) -> str:
    """Return what stays the same when a URL is signed again, or its password changes."""

    def unsigned(query: re.Match[str]) -> str:
        kept = [one for one in query[2].split("&") if not _SIGNING_PARAMETER.match(one)]
        return query[1] + "&".join(kept) if kept else query[1][:-1]

    return _QUERY.sub(unsigned, _without_password(url))


def _without_password(text: str) -> str:
    return _TOKEN_AS_USER.sub(r"\1***@", _PASSWORD.sub(r"\1:***@", text))


def is_web(url: str) -> bool:
    return url.replace("cache://::", "cache::").partition("://")[0].endswith(("http", "https"))


def split_url(url: str) -> tuple[str, str, str]:
    """Return the text up to `://`, the address, and any chained links or web query after it."""
    before, mark, rest = url.replace("cache://::", "cache::").partition("://")
    end = r"::|\?" if is_web(url) else "::"
    address = re.split(end, rest, maxsplit=1)[0]
    return before + mark, address, rest[len(address) :]


def with_paths(url: str, own: str, paths: Iterable[str]) -> list[str]:
    """Return `url` with each of `paths` in place of `own`, its path within its file system."""
    before, address, after = split_url(url)
    # Without the names that both end in, what is left of the URL is its user, host and port.
    host, root = address.rstrip("/").split("/"), own.rstrip("/").split("/")
    while host and root and host[-1] == root[-1]:
        del host[-1], root[-1]
    urls = []
    for names in (path.split("/") for path in paths):
        shared = len(root) if names[: len(root)] == root else 0
        urls.append(before + "/".join(host + names[shared:]) + after)
    return urls


@contextlib.contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn whatever a storage client raises into an OSError with the URL and the cause."""
    try:
        yield
    except (Error, Warning, ImportError, MemoryError):
        raise
    except Exception as error:
        shown, said = redacted(url), str(error)
        if type(error) is NotImplementedError and not said:
            raise NotImplementedError(f"{shown}: this storage does not support that") from error
        is_mistake, has_secret = type(error) in _CALLERS_MISTAKES, redacted(said) != said
        if not has_secret and (is_mistake or "://" in str(getattr(error, "filename", ""))):
            raise
        if is_mistake:
            raise type(error)(redacted(said)) from None
        number, reason = _diagnose(error)
        if not reason or reason in url:
            reason = os.strerror(number)
        # The client's own error may quote a secret of this URL, or of one that it led to.
        cause = None if has_secret or shown != url else error
        raise OSError(number, redacted(reason), shown) from cause


def status_of(error: BaseException) -> int | None:
    """Return the HTTP status in an error of aiohttp, gcsfs, Azure, requests or httpx."""
    reply = getattr(error, "response", None)
    places = [(error, "status"), (error, "code"), (error, "status_code"), (reply, "status_code")]
    found = (getattr(owner, name, None) for owner, name in places)
    return next((status for status in found if isinstance(status, int) and status >= 100), None)


def _diagnose(error: BaseException) -> tuple[int, str]:
    # fsspec reports every failure of a web server as a missing file.
    if error.__cause__ and type(error.__cause__).__module__.startswith("aiohttp"):
        error = error.__cause__ if isinstance(error, FileNotFoundError) else error
    if status := status_of(error):
        reason = f"HTTP {status} {getattr(error, 'message', error)}".strip()
        return _ERRNO_OF_STATUS.get(status, errno.EIO), reason
    for kind, number in _ERRNO_OF_CLASS.items():
        if isinstance(getattr(error, "os_error", error), kind):
            return number, getattr(error, "strerror", None) or str(error)
    if type(error) is not OSError:
        return errno.EIO, f"{type(error).__name__}: {error}"
    # This is how gcsfs reports a 403.
    return errno.EACCES if str(error).startswith("Forbidden") else errno.EIO, str(error)
