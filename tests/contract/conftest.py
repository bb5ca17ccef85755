from importlib import import_module

import pytest

from tests.support.servers.base import Server

SERVERS = {
    "openssh": "sftp.OpenSsh",
    "vsftpd": "ftp.Vsftpd",
    "vsftpd_tls": "ftp.VsftpdTls",
    "pyftpdlib": "ftp.Pyftpdlib",
    "samba": "smb.Samba",
    "minio": "s3.Minio",
}


class Disk(Server):
    def url(self, folder, port=None):
        return str(self.data / folder)

    def connection(self, port=None, **changes):
        return None

    def start(self):
        pass


def _serve(name):
    module, kind = SERVERS[name].split(".")
    return getattr(import_module(f"tests.support.servers.{module}"), kind)()


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    with _serve(request.param) as running:
        yield running


@pytest.fixture(scope="module", params=["local", *SERVERS])
def any_server(request):
    with Disk() if request.param == "local" else _serve(request.param) as running:
        yield running
