"""A system without CAF builds it only from the archive with the pinned checksum."""

import pytest


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        ("{}/other.tar.gz", "has the SHA-256"),
        ("file://{}/other.tar.gz", "has the SHA-256"),
        ("{}/absent.tar.gz", "There is no file"),
        ("file://{}/absent.tar.gz", "Cannot download"),
    ],
)
def test_another_archive_is_refused(execute, root, tmp_path, archive, message):
    (tmp_path / "other.tar.gz").write_text("not CAF")
    words = ["cmake", "-S", root, "-B", "build", "-GNinja", "-DCMAKE_IGNORE_PATH=/usr/include"]
    named = {"TROUPE_CAF_ARCHIVE": archive.format(tmp_path)}
    errors = " ".join(execute(*words, env=named, status=1).stderr.split())
    assert message in errors
    assert "set TROUPE_CAF_ARCHIVE to a copy" in errors
