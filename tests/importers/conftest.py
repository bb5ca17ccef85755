import pytest

from tests.support.exports import importer


@pytest.fixture
def controlm(tmp_path):
    return importer(tmp_path, "controlm")


@pytest.fixture
def powercenter(tmp_path):
    return importer(tmp_path, "powercenter")
