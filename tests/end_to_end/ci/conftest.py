import subprocess

import pytest

from ci_support import clean_environment


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty git work tree, which is the current folder."""
    folder = tmp_path / "repo"
    folder.mkdir()
    monkeypatch.chdir(folder)
    subprocess.run(["git", "init", "-q", "-b", "main"], env=clean_environment(), check=True)
    return folder
