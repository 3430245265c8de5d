"""A model that several accounts change stays open to them, and to no others."""

import os
import shutil
import struct
import tempfile
from pathlib import Path

import pytest

import cfdiag

pytestmark = [
    pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can act as others"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

OWNER, COLLEAGUE, TEAM = 61001, 61002, 61100


@pytest.fixture
def shared(cli, model):
    """The owner's model, open to the team. It is not in tmp_path, which only root may enter."""
    assert cli("forget", model, a_case(model)).code == 0  # the others may not be able to import
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        path = Path(shutil.copy(model, folder))
        os.chown(path, OWNER, TEAM)
        path.chmod(0o660)
        yield path


@pytest.fixture
def forget_as(cli, shared):
    def forget(user, groups=(TEAM,)):
        case = a_case(shared)
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        code = 99
        try:
            os.setgroups(groups)
            os.setgid(user)
            os.setuid(user)
            code = cli("forget", shared, case).code
        finally:
            os._exit(code)

    return forget


def a_case(model):
    return cfdiag.load(model).cases_["id"].iloc[0]


def access(path):
    found = path.stat()
    return found.st_uid, found.st_gid, found.st_mode & 0o777


def lock_of(model):
    return model.with_name(f".{model.name}.lock")


def test_root_keeps_the_owner_and_the_group(forget_as, shared):
    assert forget_as(0) == 0
    assert access(shared) == access(lock_of(shared)) == (OWNER, TEAM, 0o660)


def test_a_colleague_keeps_the_group_so_that_the_owner_can_go_on(forget_as, shared):
    assert forget_as(COLLEAGUE) == 0
    assert access(shared) == access(lock_of(shared)) == (COLLEAGUE, TEAM, 0o660)
    assert forget_as(OWNER) == 0


@pytest.mark.parametrize("mode", [0o600, 0o644, 0o666])
def test_the_lock_follows_a_model_whose_permissions_were_changed(forget_as, shared, mode):
    lock_of(shared).touch()
    lock_of(shared).chmod(mode)
    assert forget_as(COLLEAGUE) == 0
    assert access(lock_of(shared))[1:] == (TEAM, 0o660)


def test_a_group_that_cannot_be_kept_passes_its_rights_to_no_other(forget_as, shared):
    assert forget_as(OWNER, groups=()) == 0
    assert access(shared) == access(lock_of(shared)) == (OWNER, OWNER, 0o600)


def test_an_access_list_is_kept_and_gains_the_former_owner(forget_as, shared):
    nobody = 2**32 - 1  # entries are tag, rights and id: owner, a user, group, mask and others
    entries = (1, 6, nobody), (2, 6, COLLEAGUE), (4, 0, nobody), (16, 6, nobody), (32, 0, nobody)
    listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(shared, "system.posix_acl_access", listed)
    except (AttributeError, OSError):
        pytest.skip("the file system has no access lists")
    assert forget_as(OWNER) == 0
    assert os.getxattr(shared, "system.posix_acl_access") == listed
    assert forget_as(COLLEAGUE, groups=()) == 0
    assert forget_as(OWNER, groups=()) == 0
