"""MinIO, with one bucket. Folders are prefixes in it."""

import os
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException

import botocore.session
from botocore.config import Config

from tests.support.servers.base import PASSWORD, Folder, Server, program

ACCESS_KEY = "filebell-tester"
BUCKET = "inbox"
REGION = "us-east-1"


def isolate(monkeypatch, home):
    """Keeps a test from this machine's AWS settings, and from looking for a cloud's."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(home))


class Prefix(Folder):
    def __init__(self, server, name):
        self.server, self.name = server, name

    def at(self, name):
        return {"Bucket": BUCKET, "Key": f"{self.name}/{name}"}

    def put(self, name, content=b"data", mtime=None, **headers):
        """S3 has no way to set a time."""
        self.server.client.put_object(**self.at(name), Body=content, **headers)

    def put_many(self, names):
        """Makes empty files. MinIO unpacks a tar file that is marked so."""
        names = list(names)
        lots = [names[start : start + 5000] for start in range(0, len(names), 5000)]
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(self._unpack, lots))

    def _unpack(self, names):
        members = (tarfile.TarInfo(f"{self.name}/{name}") for name in names)
        archive = b"".join(member.tobuf() for member in members) + bytes(1024)
        self.put("lot.tar", archive, Metadata={"snowball-auto-extract": "true"})

    def remove(self, name):
        self.server.client.delete_object(**self.at(name))

    def tree(self):
        client, prefix = self.server.client, f"{self.name}/"
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        names = [key.removeprefix(prefix) for key in pages.search("Contents[].Key") if key]
        found = {}
        for name in names:
            with suppress(client.exceptions.NoSuchKey):  # filebell may be moving it.
                found[name] = client.get_object(**self.at(name))["Body"].read()
        return found


class Minio(Server):
    folder_type = Prefix
    unsupported_names = ("bad\udcff",)
    has_folders = False

    def prepare(self):
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        (self.data / BUCKET).mkdir()

    def command(self):
        argv = [program("minio"), "server", "--quiet", "--address", f"127.0.0.1:{self.port}"]
        environment = {
            "HOME": str(self.root),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": PASSWORD,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_DRIVE_SYNC": "off",
        }
        return [*argv, self.data], {"env": environment}

    def answers(self):
        """It takes connections well before it can serve them."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=10)) as probe:
            try:
                probe.request("GET", "/minio/health/cluster")
                return probe.getresponse().status == 200
            except (OSError, HTTPException):
                return False

    def endpoint(self, port=None):
        return f"http://127.0.0.1:{port or self.port}"

    def client_of(self, service):
        nothing = (None, None, str(self.root / "no-such-file"), None)
        session = botocore.session.Session({"config_file": nothing, "credentials_file": nothing})
        return session.create_client(
            service,
            REGION,
            endpoint_url=self.endpoint(),
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=PASSWORD,
            config=Config(signature_version="s3v4" if service == "s3" else None, proxies={}),
        )

    @cached_property
    def client(self):
        client = self.client_of("s3")
        # Saves a round trip a file.
        client.meta.events.register("before-send.s3.PutObject", _do_not_ask_first)
        return client

    def url(self, folder, port=None):
        """The port is in the endpoint, and not here."""
        return f"s3://{BUCKET}/{folder}"

    def settings(self, port=None):
        return {"endpoint": self.endpoint(port), "access_key": ACCESS_KEY, "secret_key": PASSWORD}

    def wrong_login(self, port=None):
        return self.settings(port) | {"secret_key": "wr0ng-" + PASSWORD}

    def command_line(self, port=None):
        return [], {
            "AWS_ENDPOINT_URL": self.endpoint(port),
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def upload(self, file, folder, name, bytes_a_second=None):
        key = f"{getattr(folder, 'name', folder)}/{name}"
        url = self.client.generate_presigned_url("put_object", {"Bucket": BUCKET, "Key": key})
        limit = ["--limit-rate", str(bytes_a_second)] if bytes_a_second else []
        return [program("curl"), "-q", "-fsSg", "--noproxy", "*", *limit, "-T", str(file), url]

    def rclone(self, folder_name, port=None):
        """Give it --fast-list and --use-server-modtime too: those cannot be set in a remote."""
        return (
            f":s3,provider=Minio,endpoint='{self.endpoint(port)}',access_key_id={ACCESS_KEY},"
            f"secret_access_key={PASSWORD},no_check_bucket=true,list_version=2:{BUCKET}/{folder_name}"
        )


def _do_not_ask_first(request, **_):
    request.headers.pop("Expect", None)
