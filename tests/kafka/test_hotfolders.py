"""Hotfolders and their links, through `filebell serve` and a real broker."""

import os
import random
import re
import time
from base64 import b64decode
from contextlib import closing
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote

import httpx
import pytest

from filebell.actions.links import Links, key_of
from filebell.config.keyring import Keyring
from filebell.text import valid_unicode
from tests.support.hotfolders import Hotfolders
from tests.support.servers.base import Server
from tests.support.servers.s3 import BUCKET, Minio
from tests.support.servers.sftp import OpenSsh
from tests.support.site import until

pytestmark = pytest.mark.xdist_group("kafka")


KINDS = ["local", "sftp", "minio"]
LARGE = random.Random(1).randbytes(3 << 20)


class Disk(Server):
    def url(self, folder, port=None):
        return str(self.data / folder)

    def connection(self):
        return None

    def start(self):
        pass


@pytest.fixture(scope="module")
def minio():
    with Minio() as minio:
        yield minio


@pytest.fixture(scope="module")
def hot(tmp_path_factory, broker, minio):
    with Disk() as disk, OpenSsh() as sftp, TemporaryDirectory(dir="/dev/shm") as other_volume:
        hot = Hotfolders(
            tmp_path_factory.mktemp("hot"), broker, {"local": disk, "sftp": sftp, "minio": minio}
        )
        hot.add("copied", disk.folder(), after={"move": other_volume})
        hot.add(
            "burst",
            disk.folder(),
            unit="file",
            settle=0,
            actions=["hasty"],
            after={"move": str(disk.data / "done")},
        )
        hot.config["actions"]["hasty"] = {
            "kafka": {"brokers": broker.address},
            "timeout": 3,
        }
        for name, server in [("local", disk), ("sftp", sftp)]:
            hot.add(
                f"{name}-held",
                server.folder(),
                actions=["publish", "hold"],
                after={"move": f"{server.data}/held"},
            )
        hot.config["actions"]["hold"] = {
            "shell": 'until [ -e "go-$FILEBELL_WATCH-$FILEBELL_NAME" ]; do sleep 0.1; done'
        }
        hot.add("by-key", minio.folder(), actions=["presigned"])
        hot.config["actions"]["presigned"] = {"kafka": {"brokers": broker.address, "presign": True}}
        minio.client.create_bucket(Bucket="versioned")
        minio.client.put_bucket_versioning(
            Bucket="versioned", VersioningConfiguration={"Status": "Enabled"}
        )
        hot.config["connections"]["versioned"] = {"url": "s3://versioned", **minio.settings()}
        hot.config["watches"]["versioned"] = {
            "paths": "s3://versioned/in",
            "interval": 0.3,
            "actions": ["publish"],
            "after": {"move": "done"},
        }
        with closing(hot):
            hot.start()
            yield hot
            assert "Traceback" not in hot.served.stderr


def test_each_watch_has_its_topic_before_any_file_comes(hot, broker):
    until(lambda: hot.config["watches"].keys() <= broker.topics().keys() or time.sleep(0.1))


@pytest.mark.parametrize("kind", KINDS)
def test_a_link_serves_its_version_and_no_later_one(hot, kind):
    watch = f"{kind}-kept"
    hot.folders[watch].put("a.bin", LARGE, mtime=1000)
    first = hot.announced(watch, "a.bin")
    assert hot.content(first["url"]) == LARGE
    part = hot.http.get(first["url"], headers={"Range": "bytes=1000000-2999999"})
    assert (part.status_code, part.content) == (206, LARGE[1_000_000:3_000_000])
    assert hot.content(hot.fresh(first["key"]).json()["url"]) == LARGE

    hot.folders[watch].put("a.bin", LARGE[::-1], mtime=2000)
    assert hot.status(first["url"]) == 410
    assert hot.content(hot.announced(watch, "a.bin", times=2)["url"]) == LARGE[::-1]
    assert hot.status(first["url"]) == hot.fresh(first["key"]).status_code == 410


@pytest.mark.parametrize("watch", [*(f"{kind}-moved" for kind in KINDS), "copied"])
def test_links_follow_files_and_folders_into_the_archive(hot, watch):
    contents = {
        "big.bin": LARGE,
        "empty": b"",
        "up/a b+%.txt": b"one",
        "up/sub/ü.bin": LARGE[:100_000],
    }
    for name, content in contents.items():
        hot.folders[watch].put(name, content, mtime=1000)
    for name, content in contents.items():
        entry = hot.announced(watch, name)
        assert hot.content(entry["url"]) == content
        hot.archived(watch, name.partition("/")[0])
        assert (
            hot.content(entry["url"])
            == hot.content(hot.fresh(entry["key"]).json()["url"])
            == content
        )

    hot.folders[watch].put("big.bin", LARGE[::-1], mtime=1000)  # Alike but for its content.
    assert hot.content(hot.announced(watch, "big.bin", times=2)["url"]) == LARGE[::-1]
    assert hot.content(hot.announced(watch, "big.bin")["url"]) == LARGE


def test_an_object_whose_etag_changes_in_the_archive_is_still_served(hot, minio):
    at = hot.folders["minio-moved"].at("parts.bin")
    upload = {"UploadId": minio.client.create_multipart_upload(**at)["UploadId"], **at}
    part = {
        "PartNumber": 1,
        "ETag": minio.client.upload_part(**upload, PartNumber=1, Body=b"in parts")["ETag"],
    }
    etag = minio.client.complete_multipart_upload(**upload, MultipartUpload={"Parts": [part]})[
        "ETag"
    ]
    entry = hot.announced("minio-moved", "parts.bin")
    assert b64decode(entry["key"]).decode() == f"minio-moved/file:parts.bin/{etag}"
    archived = at | {"Key": hot.archived("minio-moved", "parts.bin").split("/", 3)[3]}
    assert minio.client.head_object(**archived)["ETag"] != etag
    assert hot.content(entry["url"]) == b"in parts"


def test_an_object_that_is_overwritten_in_the_archive_is_gone(hot, minio):
    hot.folders["minio-moved"].put("plain.txt", b"ours")
    entry = hot.announced("minio-moved", "plain.txt")
    minio.client.put_object(
        Bucket=BUCKET, Key=hot.archived("minio-moved", "plain.txt").split("/", 3)[3], Body=b"else"
    )
    assert hot.status(entry["url"]) == 410


def test_a_versioned_bucket_serves_its_own_links_whatever_becomes_of_the_key(hot, minio):
    minio.client.put_object(Bucket="versioned", Key="in/a b+ü.txt", Body=b"first")
    url = hot.announced("versioned", "a b+ü.txt")["url"]
    assert url.startswith(minio.endpoint())
    assert "X-Amz-Expires=604800" in url
    hot.archived("versioned", "a b+ü.txt")
    minio.client.put_object(Bucket="versioned", Key="in/a b+ü.txt", Body=b"other")
    reply = hot.http.get(url)
    assert (reply.content, reply.headers["content-disposition"]) == (b"first", "attachment")


def test_a_plain_bucket_is_presigned_only_on_request(hot, minio):
    for watch, start in [("by-key", minio.endpoint()), ("minio-kept", hot.served.url)]:
        hot.folders[watch].put("p.txt", b"plain")
        url = hot.announced(watch, "p.txt")["url"]
        assert url.startswith(start + "/")
        assert hot.content(url) == b"plain"


@pytest.mark.parametrize(
    "name", ['a"; b=c.html', "line\r\nSet-Cookie: x", "bad\udcff", "日本語 100%?#.txt", "x" * 255]
)
def test_any_name_is_served_as_an_attachment(hot, name):
    hot.folders["local-kept"].put(name, b"<script>")
    entry = hot.announced("local-kept", valid_unicode(name))
    for reply in (hot.http.get(entry["url"]), hot.http.head(hot.fresh(entry["key"]).json()["url"])):
        form = re.fullmatch(
            r"""attachment; filename="[\w.-]+"; filename\*=UTF-8''(\S+)""",
            reply.headers["content-disposition"],
        )
        assert unquote(form[1]) == valid_unicode(name)
        told = [
            reply.headers[key]
            for key in ("content-type", "x-content-type-options", "content-length")
        ]
        assert told == ["application/octet-stream", "nosniff", "8"]


def test_ranges(hot):
    hot.folders["local-kept"].put("digits", b"0123456789")
    url = hot.announced("local-kept", "digits")["url"]
    etag = hot.http.head(url).headers["etag"]

    def ask(**headers):
        reply = hot.http.get(url, headers={k.replace("_", "-"): v for k, v in headers.items()})
        return reply.status_code, reply.headers.get("content-range"), reply.content[:10]

    assert (
        ask(range="bytes=-3")
        == ask(range="bytes=7-99", if_range=etag)
        == (206, "bytes 7-9/10", b"789")
    )
    assert (
        ask(range="bytes=7-", if_range='"other"')
        == ask(range="bytes=0-1,4-5")
        == (200, None, b"0123456789")
    )
    assert ask(range="bytes=10-")[:2] == (416, "bytes */10")


def test_altered_and_expired_links_and_unknown_keys_are_refused(hot):
    hot.folders["local-kept"].put("guarded.txt")
    entry = hot.announced("local-kept", "guarded.txt")
    start, token, name = entry["url"].rsplit("/", 2)
    for at in range(0, len(token), 7):
        altered = token[:at] + ("A" if token[at] != "A" else "B") + token[at + 1 :]
        assert hot.status(f"{start}/{altered}/{name}") == 403
    assert hot.status(f"{start}/{token}/other.txt") == hot.status(f"{start}/%ff/%ff") == 403

    links = Links(Keyring(hot.site.root / "home"), hot.served.url)
    expires, ticket = links.read(token, name)
    assert expires - time.time() == pytest.approx(7 * 86400, abs=300)
    refusal = hot.http.get(links.url(ticket, int(time.time()) - 1))
    assert (refusal.status_code, refusal.json()["error"]) == (403, "the link has expired")

    guessed = key_of("local-kept", b"guarded.txt", links.etag(ticket)[:22] + "0" * 10)
    assert [hot.fresh(key).status_code for key in (guessed, "nonsense", "ü")] == [404] * 3
    assert hot.status(f"{hot.served.url}/api/v1/files/{entry['key']}") == 401
    assert hot.fresh(quote(entry["key"], safe="")).json()["size"] == 4


@pytest.mark.parametrize("kind", ["local", "sftp"])
def test_a_download_is_cut_when_its_file_is_rewritten(hot, kind):
    folder = hot.folders[f"{kind}-kept"]
    folder.put("long.bin", bytes(48 << 20), mtime=1000)  # More than all the buffers on the way.
    with hot.http.stream("GET", hot.announced(f"{kind}-kept", "long.bin")["url"]) as reply:
        with open(folder.path / "long.bin", "r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"!")
        if kind == "local":  # Only the change time tells.
            os.utime(folder.path / "long.bin", (1000, 1000))
        with pytest.raises(httpx.RemoteProtocolError):
            reply.read()


@pytest.mark.parametrize("watch", ["local-held", "sftp-held"])
def test_a_download_goes_on_while_its_file_is_archived(hot, watch):
    hot.folders[watch].put("long.bin", LARGE * 16)
    with hot.http.stream("GET", hot.announced(watch, "long.bin")["url"]) as reply:
        (hot.site.root / f"go-{watch}-long.bin").touch()
        hot.archived(watch, "long.bin")
        assert reply.read() == LARGE * 16


def test_a_link_follows_a_folder_that_is_archived_under_a_later_event(hot):
    folder = hot.folders["local-held"]
    folder.put("grown/a.bin", LARGE)
    url = hot.announced("local-held", "grown/a.bin")["url"]
    folder.put("grown/b.bin")
    (hot.site.root / "go-local-held-grown").touch()
    hot.announced("local-held", "grown/b.bin")
    until(lambda: not (folder.path / "grown").exists())
    assert hot.content(url) == LARGE


def test_a_link_outlives_a_change_that_the_watch_knows_to_be_harmless(hot):
    folder = hot.folders["local-kept"]
    folder.put("touched.bin", LARGE)
    entry = hot.announced("local-kept", "touched.bin")
    (folder.path / "touched.bin").chmod(0o666)  # As it was, so only the change time moves.
    until(lambda: hot.status(entry["url"]) == 200 or time.sleep(0.1))
    assert hot.content(hot.fresh(entry["key"]).json()["url"]) == LARGE


def test_a_replay_announces_the_archived_file_under_the_same_key(hot):
    hot.folders["local-moved"].put("again.bin", LARGE)
    first = hot.announced("local-moved", "again.bin")
    hot.archived("local-moved", "again.bin")
    [event] = [
        m.headers["filebell-id"] for m in hot.broker.read("local-moved") if m.key == "again.bin"
    ]
    hot.served.api.post(f"/events/{event}/replay").raise_for_status()
    second = hot.announced("local-moved", "again.bin", times=2)
    assert second["key"] == first["key"]
    assert hot.content(second["url"]) == hot.content(hot.fresh(first["key"]).json()["url"]) == LARGE


def test_a_source_that_is_down_is_not_taken_for_a_file_that_is_gone(hot):
    folder = hot.folders["sftp-kept"]
    folder.put("away.txt", b"back")
    url = hot.announced("sftp-kept", "away.txt")["url"]
    away = folder.path.rename(folder.path.with_name("away"))
    reply = hot.http.get(url)
    away.rename(folder.path)
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "5")
    assert folder.name not in reply.text
    assert hot.content(url) == b"back"


def test_links_outlive_a_restart_and_the_disabling_of_their_watch(hot):
    hot.add("brief", hot.folders["sftp-kept"].server.folder(), after={"move": "done"})
    assert hot.served.reload(hot.config)
    hot.folders["brief"].put("a.txt", b"lasting")
    url = hot.announced("brief", "a.txt")["url"]
    hot.archived("brief", "a.txt")
    assert hot.served.stop() == 0
    assert "Traceback" not in hot.served.stderr
    hot.config["watches"]["brief"]["enabled"] = False
    hot.start()
    assert hot.content(url) == b"lasting"
    del hot.config["watches"]["brief"]
    assert hot.served.reload(hot.config)
    assert hot.status(url) == 410


def test_no_file_is_missing_after_the_broker_is_killed_in_a_burst(hot, broker):
    folder, names = hot.folders["burst"], [f"{number:04}.csv" for number in range(2000)]
    folder.put("first")
    hot.announced("burst", "first")
    for number, name in enumerate(names):
        folder.put(name, name.encode())
        if number == len(names) // 2:
            until(lambda: broker.count("burst") > 1)
            broker.stop()
    hot.served.says("Kafka")
    assert set(names[-900:]) <= set(os.listdir(folder.path))
    broker.start()
    until(lambda: not os.listdir(folder.path), seconds=120)
    messages = broker.read("burst")
    urls = {m.key: m.body["files"][0]["url"] for m in messages}
    assert sorted(urls) == [*names, "first"]
    assert len({(m.key, m.headers["filebell-id"]) for m in messages}) == len(urls)
    for name in names[::20]:
        assert hot.content(urls[name]) == name.encode()
