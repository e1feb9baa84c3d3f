"""The script through which `make demo` and `make test` get system packages, with stand-ins for apt and sudo."""

import os

import pytest

from support.commands import ROOT, call

STAND_INS = {
    "apt-get": 'echo "apt-get $*"',
    "sudo": 'printf "sudo "; exec "$@"',
    "id": 'echo "$USER_ID"',
    "dpkg-query": r"printf 'installed gcc \ninstalled pkgconf pkg-config (= 1.8)\nconfig-files xvfb \n'",
}


@pytest.fixture
def need(tmp_path):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    usual = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "USER_ID": 0, "GLINFER_NO_APT": ""}
    return lambda *packages, **variables: call("sh", ROOT / ".ci/need-packages", *packages, **usual | variables)


def test_does_nothing_if_all_are_there(need):
    assert need("gcc", "pkg-config") == ""


@pytest.mark.parametrize(("user", "prefix"), [(0, "apt-get"), (1000, "sudo apt-get")])
def test_says_what_is_missing_and_then_installs_only_that(need, user, prefix):
    notice, update, install = need("gcc", "xvfb", "g++", USER_ID=user).splitlines()
    assert notice.startswith("Installing") and notice.endswith(": xvfb g++")
    assert update.startswith(f"{prefix} update")
    assert install.startswith(f"{prefix} install") and install.endswith("recommends xvfb g++")


def test_can_be_told_not_to_install(need):
    (notice,) = need("xvfb", GLINFER_NO_APT=1).splitlines()
    assert notice.startswith("Going on without")
