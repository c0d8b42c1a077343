import pytest


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def address(request, tmp_path):
    if request.param == "folder":
        return str(tmp_path / "the store")
    return f"s3://{request.getfixturevalue('s3_bucket')}/the store"
