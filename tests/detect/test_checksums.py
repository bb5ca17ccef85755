import pytest

from filebell.detect import checksums

DIGEST = "0123456789abcdef" * 4


@pytest.mark.parametrize(
    "text",
    [
        "{d}", "{d}  a b.csv\n", "{d} *a b.csv\r\n", "\ufeff{D}  a b.csv", "\n\n  {d}\ta b.csv  \n\n",
        "# made today\n{d}  /out/a b.csv\n", "SHA256 (a b.csv) = {d}\n", "SHA2-256(a b.csv)= {d}\n",
        "SHA256 hash of a b.csv:\r\n{d}\r\nCertUtil: -hashfile command completed successfully.\r\n",
        "a b.csv: {d}\r", "sha256:{d}",
    ],
)  # fmt: skip
def test_the_forms_that_tools_and_people_write(text):
    digests = checksums.parse(text.format(d=DIGEST, D=DIGEST.upper()).encode())
    assert checksums.digest_for("a b.csv", digests, shared=False) == DIGEST


@pytest.mark.parametrize("content", [b"", b"done", DIGEST[:-1].encode(), DIGEST.encode("utf-16")])
def test_no_digest_is_found_where_there_is_none(content):
    assert checksums.parse(content) == {}


def test_a_shared_file_must_name_the_data():
    digests = checksums.parse(f"{DIGEST}  .\\sub\\a.csv".encode())
    assert checksums.digest_for("sub/a.csv", digests, shared=True) == DIGEST
    assert checksums.digest_for("b.csv", digests, shared=True) is None
