"""Gives a new file the owner and permissions of the file that it replaces."""

import os
import stat
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

# Linux's form of an access list: a version, then a tag, rights and id for each entry.
_ACCESS_LIST, _ENTRY = "system.posix_acl_access", struct.Struct("<HHI")
_NAMED_USER, _NAMED_GROUP = 2, 8
_OWN_GROUP, _OTHERS = (4, 2**32 - 1), (32, 2**32 - 1)


def copy_access(source: Path, file: BinaryIO) -> None:
    """Give a new file the owner, group and permissions of `source`, as far as the system allows."""
    if sys.platform == "win32" or not source.exists():  # Windows takes them from the folder
        return
    wanted, descriptor = source.stat(), file.fileno()
    # Apart, since a colleague may keep the group, but only root may keep the owner.
    for owner, group in (-1, wanted.st_gid), (wanted.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    got, mode = os.fstat(descriptor), stat.S_IMODE(wanted.st_mode)
    if got.st_gid != wanted.st_gid:  # another group gets only what anyone has
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(PermissionError):  # FAT and some shares have one mode for all files
        os.fchmod(descriptor, mode)
    if sys.platform == "linux":
        with suppress(OSError):  # most files have no list
            listed = os.getxattr(source, _ACCESS_LIST)
            os.setxattr(descriptor, _ACCESS_LIST, _naming_the_former(listed, wanted, got))


def _naming_the_former(listed: bytes, former: os.stat_result, now: os.stat_result) -> bytes:
    """An access list in which an owner or group that could not be kept has its rights by name."""
    entries = {(tag, who): may for tag, may, who in _ENTRY.iter_unpack(listed[4:])}
    if now.st_uid != former.st_uid:
        entries[_NAMED_USER, former.st_uid] = (former.st_mode & stat.S_IRWXU) >> 6
    if now.st_gid != former.st_gid:
        entries.setdefault((_NAMED_GROUP, former.st_gid), entries[_OWN_GROUP])
        entries[_OWN_GROUP] &= entries[_OTHERS]
    in_order = sorted(entries.items())
    return listed[:4] + b"".join(_ENTRY.pack(tag, may, who) for (tag, who), may in in_order)
