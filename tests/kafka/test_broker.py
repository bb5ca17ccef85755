"""Everything that needs the broker, so that one serves them all."""

import asyncio
import os
import random
import re
import signal
import time
from base64 import b64decode
from contextlib import closing
from itertools import count
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote

import httpx
import msgspec
import pytest

from filebell.actions.base import Site
from filebell.actions.links import Links, key_of
from filebell.actions.once import bare_delivery
from filebell.actions.registry import make_action
from filebell.actions.supplies import Supplies, Use
from filebell.config.actions import ActionDefinition, Kafka
from filebell.config.connections import Secret
from filebell.config.definitions import Effort
from filebell.config.keyring import Keyring
from filebell.model import Details
from filebell.sources import Sources
from filebell.text import valid_unicode
from tests.support.hotfolders import Hotfolders
from tests.support.runs import Run
from tests.support.servers.base import PASSWORD, Server, free_port
from tests.support.servers.kafka import Broker
from tests.support.servers.s3 import BUCKET, Minio
from tests.support.servers.sftp import OpenSsh
from tests.support.site import until

pytestmark = pytest.mark.xdist_group("kafka")

_numbers = count(1)


@pytest.fixture(scope="module")
def broker():
    with Broker() as broker:
        yield broker


def file_event(watch, relpath="a.csv", kind="created", names=()):
    """With `names`, of a folder that holds them."""
    event = bare_delivery(next(_numbers), "abcdef", watch, kind, {})
    event.relpath, event.version, event.modified = relpath, b"1", 1_700_000_000_123_456_789
    if names:
        paths = [(relpath + name).encode() for name in names]
        event.details = Details(members=[(path, 1, n * 10**6) for n, path in enumerate(paths)])
        event.fingerprint = msgspec.msgpack.encode([(path, b"1", b"") for path in paths])
    return event


class Publisher:
    """The action alone, as the engine would call it."""

    def __init__(self, home, broker):
        self.runner, self._broker = asyncio.Runner(), broker
        self.supplies = Supplies(
            home=home,
            keyring=Keyring(home),
            sources=Sources(),
            stdout=None,
            stderr=None,
            public_url="http://files.test",
        )
        self._site = Site({0: Sources().open(str(home))}, home, home, home, None, None)

    def action(self, port=None, timeout=60, **settings):
        kafka = Kafka(brokers=(f"127.0.0.1:{port or self._broker.port}",), **settings)
        definition = ActionDefinition(
            name="publish", kind="kafka", settings=kafka, folder="/", effort=Effort(timeout=timeout)
        )
        action = make_action(definition, self.supplies, Use())
        self.runner.run(action.open(self._site))
        return action

    def signed_in(self, user="ingest", password=PASSWORD, sasl="plain", **settings):
        password = Secret("text", password) if isinstance(password, str) else password
        return self.action(
            self._broker.sasl_port,
            tls=True,
            ca_file=self._broker.cert_file,
            sasl=sasl,
            user=user,
            password=password,
            **settings,
        )

    async def outcomes(self, action, events):
        told = []
        await action.run(events, lambda some, outcome: told.extend((d, outcome) for d in some))
        assert sorted(d.number for d, _ in told) == [event.number for event in events]
        return [dict(told)[event] for event in events]

    def results(self, action, events):
        return [outcome.result for outcome in self.runner.run(self.outcomes(action, events))]

    def one(self, action, event):
        return self.runner.run(self.outcomes(action, [event]))[0]

    def probe(self, action):
        return self.runner.run(action.probe())


@pytest.fixture
def publisher(tmp_path, broker, capfd):
    publisher = Publisher(tmp_path, broker)
    with publisher.runner:
        yield publisher
        publisher.runner.run(publisher.supplies.release())
    assert "rdkafka" not in capfd.readouterr().err


@pytest.fixture
def topic(broker):
    return broker.new_name()


def test_message_is_as_specified_in_a_new_topic_of_one_partition(publisher, broker, topic):
    event, before = file_event(topic, "eu/ä b.csv"), int(time.time() * 1000)
    assert publisher.one(publisher.action(), event).result == "done"
    [message] = broker.read(topic)
    [file] = message.body.pop("files")
    assert before <= message.body.pop("timestamp") <= time.time() * 1000
    assert message.body == {
        "messageType": "ImportFileMessage",
        "version": 1,
        "filesystem": topic,
        "lastModified": 1_700_000_000_123,
    }
    assert b64decode(file.pop("key"), validate=True).decode()[:-33] == f'{topic}/file:eu/ä b.csv/"'
    assert file.pop("url").startswith("http://files.test/files/")
    assert file == {"objectName": "eu/ä b.csv", "isDir": False}
    assert (message.headers, message.key) == ({"filebell-id": event.id}, "eu/ä b.csv")
    [partition] = broker.topics()[topic].partitions.values()
    assert partition.replicas == [1]


def test_topic_and_partitions_can_be_set_and_an_existing_topic_is_kept(publisher, broker, topic):
    for partitions in (2, 5):
        action = publisher.action(topic=topic, partitions=partitions)
        assert publisher.one(action, file_event("other")).result == "done"
    assert len(broker.topics()[topic].partitions) == 2
    assert [message.body["filesystem"] for message in broker.read(topic)] == ["other"] * 2


def test_too_many_replicas_is_a_failure_with_its_cure(publisher, topic):
    outcome = publisher.one(publisher.action(replicas=3), file_event(topic))
    assert outcome.result == "failed"
    assert "lower `replicas`" in outcome.problem


def test_events_with_no_file_and_the_event_format_are_our_own_json(publisher, broker, topic):
    events = [
        file_event(topic, kind="deleted"),
        bare_delivery(next(_numbers), "abcdef", topic, "late", {}),
    ]
    assert publisher.results(publisher.action(), events) == ["done"] * 2
    events.append(file_event(topic, "bad\udcff"))
    assert publisher.one(publisher.action(format="event"), events[2]).result == "done"
    told = [(m.body["id"], m.body["event"], m.body["relpath"]) for m in broker.read(topic)]
    assert told == [
        (events[0].id, "deleted", "a.csv"),
        (events[1].id, "late", ""),
        (events[2].id, "created", "bad\ufffd"),
    ]


def test_each_task_of_a_run_has_an_id_of_its_own(site, broker, topic):
    publish = {"kafka": {"brokers": broker.address, "topic": topic, "format": "event"}}
    served = site.serve(
        {
            "actions": {"close": {"workflow": "close"}},
            "watches": {"in": {"paths": "inbox", "settle": 0, "actions": ["close"]}},
            "workflows": {"close": {"tasks": {"a": publish, "b": publish}}},
        }
    )
    site.drop("a.csv")
    Run.all(served, 1)[0].ends()
    messages = broker.read(topic)
    assert sorted((m.body["task"], m.body["name"]) for m in messages) == [
        (t, "a.csv") for t in "ab"
    ]
    assert len({m.headers["filebell-id"] for m in messages}) == 2


def test_a_folder_is_one_message_with_its_directories(publisher, broker, topic):
    publisher.one(publisher.action(), file_event(topic, "up/", names=["a", "x/y/b", "x/z"]))
    [message] = broker.read(topic)
    listed = [(f["objectName"], f["isDir"], f["url"] is None) for f in message.body["files"]]
    folders = {"up", "up/x", "up/x/y"}
    names = ["up", "up/a", "up/x", "up/x/y", "up/x/y/b", "up/x/z"]
    assert listed == [(name, name in folders, name in folders) for name in names]
    assert message.body["lastModified"] == 2


@pytest.mark.parametrize(
    ("limit", "files", "format"),
    [(None, 5000, "import-file"), (4000, 300, "import-file"), (4000, 300, "event")],
)
def test_a_folder_too_large_for_the_topic_is_split(publisher, broker, topic, limit, files, format):
    broker.create(topic, **{"max_message_bytes": limit} if limit else {})
    names = [f"file-{number:05}" for number in range(files)]
    event = file_event(topic, "up/", names=names)
    assert publisher.one(publisher.action(format=format), event).result == "done"
    messages = broker.read(topic)
    assert len(messages) > 1
    parts = [f"{number + 1}/{len(messages)}" for number in range(len(messages))]
    assert [m.headers for m in messages] == [
        {"filebell-id": event.id, "filebell-part": part} for part in parts
    ]
    listed = [
        f.get("objectName") or f["relpath"]
        for m in messages
        for f in m.body["files"]
        if not f.get("isDir")
    ]
    assert listed == [f"up/{name}" for name in names]


def test_a_low_limit_that_the_user_may_not_read_is_found_by_trying(publisher, broker, topic):
    broker.create(topic, max_message_bytes=20_000)
    broker.allow(topic, "WRITE")
    names = [f"file-{number:03}" for number in range(400)]
    events = [file_event(topic, "up/", names=names), *(file_event(topic, name) for name in names)]
    action = publisher.signed_in("guest")
    until(lambda: publisher.one(action, file_event(topic, "first")).result == "done")
    assert set(publisher.results(action, events)) == {"done"}
    listed = {f["objectName"] for m in broker.read(topic) for f in m.body["files"]}
    assert listed == {"first", "up", *names, *(f"up/{name}" for name in names)}


def test_a_message_that_cannot_be_split_fails_alone(publisher, broker, topic):
    broker.create(topic, max_message_bytes=1500)
    events = [file_event(topic, name) for name in ("a", "long/" * 200 + "b", "c")]
    assert publisher.results(publisher.action(), events) == ["done", "failed", "done"]
    assert "max.message.bytes" in publisher.one(publisher.action(), events[1]).problem


def test_a_user_without_rights_is_told_which_is_missing(publisher, broker, topic):
    action = publisher.signed_in("guest")
    outcome = publisher.one(action, file_event(topic))
    assert outcome.result == "failed"
    assert "the right to write to it" in outcome.problem
    broker.allow(topic, "WRITE")
    until(lambda: "the right to create it" in publisher.one(action, file_event(topic)).problem)


def test_a_deleted_topic_is_made_again(publisher, broker, topic):
    action = publisher.action()
    publisher.one(action, file_event(topic))
    broker.admin.delete_topics([topic])[topic].result()
    until(lambda: topic not in broker.topics())
    results = [publisher.one(action, file_event(topic, "b")).result for _ in range(2)]
    assert results == ["outage", "done"]
    assert len(broker.topics()[topic].partitions) == 1


@pytest.mark.parametrize("sasl", ["plain", "scram-sha-512"])
def test_sasl_reads_its_password_again_after_a_refusal(publisher, broker, topic, tmp_path, sasl):
    secret = tmp_path / "password"
    action = publisher.signed_in(password=Secret("file", str(secret)), sasl=sasl)
    assert "cannot read the secret" in publisher.one(action, file_event(topic)).problem
    secret.write_text("wr0ng-" + PASSWORD)
    for outcome in (publisher.probe(action), publisher.one(action, file_event(topic))):
        assert outcome.result == "failed"
        assert "a refused login" in outcome.problem
        assert PASSWORD not in outcome.problem
    secret.write_text(PASSWORD + "\r\n")
    assert publisher.probe(action).output == "reached a cluster of 1 broker"
    assert topic not in broker.topics()
    assert publisher.one(action, file_event(topic)).result == "done"
    assert len(broker.read(topic)) == 1


def test_tls_checks_the_broker_and_shows_a_client_certificate(publisher, broker, topic):
    own = {"tls": True, "cert_file": broker.cert_file, "key_file": broker.key_file}
    trusting = publisher.action(broker.tls_port, ca_file=broker.cert_file, **own)
    assert publisher.one(trusting, file_event(topic)).result == "done"
    for action, words in [
        (publisher.action(broker.tls_port, **own), "certificate verify failed"),
        (publisher.action(broker.tls_port, tls=True, ca_file=broker.cert_file), "no connection"),
        (publisher.action(broker.tls_port, tls=True, ca_file="/missing.pem"), "ssl.ca.location"),
    ]:
        outcome = publisher.one(action, file_event(topic))
        assert outcome.result == "outage"
        assert words in outcome.problem
    assert len(broker.read(topic)) == 1


def test_a_broker_that_is_not_there_is_an_outage(publisher):
    action = publisher.action(free_port())
    for outcome in (publisher.probe(action), publisher.one(action, file_event("any"))):
        assert outcome.result == "outage"
        assert "Connection refused" in outcome.problem


def test_nothing_is_done_while_the_broker_is_silent_and_stopping_does_not_wait(
    publisher, broker, topic
):
    hasty, patient = publisher.action(timeout=5), publisher.action(timeout=None)
    for action in (hasty, patient):
        until(lambda action=action: publisher.one(action, file_event(topic)).result == "done")

    async def both():
        runs = [
            asyncio.create_task(publisher.outcomes(a, [file_event(topic)]))
            for a in (hasty, patient)
        ]
        await asyncio.sleep(0)
        patient.wind_down()
        return [outcome.result for [outcome] in await asyncio.gather(*runs)]

    broker.process.send_signal(signal.SIGSTOP)
    try:
        assert publisher.runner.run(both()) == ["outage", "interrupted"]
    finally:
        broker.process.send_signal(signal.SIGCONT)


# Through `filebell serve`.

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
