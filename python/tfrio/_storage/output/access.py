"""Who may use a file, carried over to the files that replace it or are made from it."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import stat
from collections.abc import Iterable
from typing import NamedTuple

from tfrio._storage.files import File

# Where a file has an ACL, its mode's group bits are only the ACL's mask.
_ACL = "system.posix_acl_access"


class Access(NamedTuple):
    mode: int
    owner: int
    group: int
    acl: bytes | None

    def grant(self, path: str) -> None:
        """Give a new file this access, or as much of it as this user and file system can."""
        mode, status = self.mode, os.stat(path)
        try:
            if status.st_gid != self.group:
                os.chown(path, -1, self.group)
            if self.acl:
                os.setxattr(path, _ACL, self.acl)
        except OSError:
            mode = _without_group(mode)
        with contextlib.suppress(OSError):
            os.chmod(path, mode)
            if status.st_uid != self.owner:
                os.chown(path, self.owner, -1)


def access_of(files: Iterable[File]) -> Access | None:
    """Return the access that all the regular local files among `files` allow, if there are any."""
    found = [access for file in files if file.is_local and (access := _access_of(file.name))]
    if not found:
        return None
    mode = functools.reduce(operator.and_, (access.mode for access in found))
    if len({(access.group, access.acl) for access in found}) > 1:
        return found[0]._replace(mode=_without_group(mode), acl=None)
    return found[0]._replace(mode=mode)


def _access_of(path: str) -> Access | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    try:
        acl = os.getxattr(path, _ACL)
    except (OSError, AttributeError):  # Only Linux has the function.
        acl = None
    return Access(status.st_mode & 0o777, status.st_uid, status.st_gid, acl)


def _without_group(mode: int) -> int:
    """Allow the group no more than everyone."""
    return mode & (~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3)
