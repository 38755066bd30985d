import pytest


@pytest.fixture
def short_search(monkeypatch):
    """For logs that nothing explains, on which a whole search takes half a minute."""
    monkeypatch.setattr("algolearn.recovery.fit.search_context._QUICK_WORK", 2e9)
    monkeypatch.setattr("algolearn.recovery.fit.search_context._THOROUGH_WORK", 3e8)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
