"""OpenSSH, in a mount namespace where the test's own account is the only one that can sign in."""

import asyncio
import shlex
import subprocess
import threading
from pathlib import Path

import asyncssh
import pytest

from filebell.sources import Sources, transfer
from tests.support.servers.base import PASSWORD, Server, program

USER, UID = "partner", 60123

_ISOLATE = """
mount -t tmpfs -o mode=755 filebell-test /run
mkdir -m 755 /run/sshd
mkdir -m 777 /run/elsewhere
mount --bind passwd /etc/passwd
mount --bind shadow /etc/shadow
exec "$0" -D -e -f "$PWD/sshd_config"
"""


def make_key(file, kind="ssh-ed25519"):
    key = asyncssh.generate_private_key(kind)
    file.touch(0o600)
    key.write_private_key(file)
    return key


def public_line(key):
    return key.export_public_key().decode().strip()


class OpenSsh(Server):
    """The login folder is `data`. `elsewhere` is on another file system."""

    elsewhere = "/run/elsewhere"

    def __init__(self, *more_settings):
        super().__init__()
        self.more_settings = more_settings
        self.key_file, self.known_hosts = self.root / "user_key", self.root / "known_hosts"

    def _make_keys(self):
        root = self.root
        self.user_key = make_key(self.key_file)
        self.host_key = make_key(root / "host_key")
        self.second_host_key = make_key(root / "second_host_key", "ecdsa-sha2-nistp256")
        (root / "authorized_keys").write_text(public_line(self.user_key))
        # Any port, since a proxy may be in between.
        self.known_hosts.write_text(f"[127.0.0.1]:* {public_line(self.host_key)}\n")

    def prepare(self):
        if subprocess.run([program("unshare"), "--mount", "true"], capture_output=True).returncode:
            pytest.skip("needs the right to mount")
        self._make_keys()
        root = self.root
        hashed = subprocess.check_output([program("openssl"), "passwd", "-6", PASSWORD], text=True)
        (root / "shadow").write_text(f"{USER}:{hashed.strip()}:19000::::::\n")
        (root / "passwd").write_text(
            "root:*:0:0::/:/bin/false\n"
            "sshd:*:60124:60124::/run/sshd:/bin/false\n"
            f"{USER}:x:{UID}:{UID}::{self.data}:/bin/sh\n"
        )
        settings = [
            *self.more_settings,  # The first value of a setting wins.
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {root}/host_key",
            f"HostKey {root}/second_host_key",
            f"AuthorizedKeysFile {root}/authorized_keys",
            f"AllowUsers {USER}",
            "KbdInteractiveAuthentication no",
            "LogLevel VERBOSE",
            "PidFile none",
            "StrictModes no",
            "UsePAM no",
            "Subsystem sftp internal-sftp",
        ]
        (root / "sshd_config").write_text("\n".join(settings) + "\n")

    def command(self):
        argv = [program("unshare"), "--mount", "sh", "-ec", _ISOLATE, program("sshd")]
        return argv, {"cwd": self.root}

    def seen_from_outside(self, path):
        return Path(f"/proc/{self.process.pid}/root{path}")

    def log(self):
        return (self.root / "output").read_text()

    def url(self, folder, port=None):
        return f"sftp://{USER}@127.0.0.1:{port or self.port}{self.data / folder}"

    def settings(self, port=None):
        return {"password": PASSWORD, "known_hosts": str(self.known_hosts)}

    def _ssh_options(self):
        settings = (
            f"Port={self.port}",
            f"IdentityFile={self.key_file}",
            f"UserKnownHostsFile={self.known_hosts}",
            "IdentityAgent=none",
            "UpdateHostKeys=no",
            "BatchMode=yes",
        )
        return ["-F", "/dev/null", *(f"-o{setting}" for setting in settings)]

    def _target(self, folder, name):
        return self.data / getattr(folder, "name", folder) / name

    def upload(self, file, folder, name, bytes_a_second=None):
        batch = self.root / f"batch{next(self._numbers)}"
        batch.write_text(shlex.join(["put", str(file), str(self._target(folder, name))]) + "\n")
        limit = []
        if bytes_a_second:  # Small blocks, so that the file grows steadily.
            block = min(32768, max(512, bytes_a_second // 10))
            limit = ["-l", str(max(1, bytes_a_second * 8 // 1024)), "-B", str(block)]
        options = [*self._ssh_options(), *limit, "-b", str(batch)]
        return [program("sftp"), *options, f"{USER}@127.0.0.1"]

    def rsync(self, file, folder, name, bytes_a_second=None):
        limit = [f"--bwlimit={max(1, bytes_a_second // 1024)}"] if bytes_a_second else []
        shell = shlex.join([program("ssh"), *self._ssh_options()])
        target = f"{USER}@127.0.0.1:{self._target(folder, name)}"
        return [program("rsync"), "--times", "-s", *limit, "-e", shell, str(file), target]

    def rclone(self, folder_name, port=None):
        return (
            f":sftp,host=127.0.0.1,port={port or self.port},user={USER},key_file={self.key_file},"
            "ciphers=aes128-gcm@openssh.com,shell_type=none,disable_hashcheck=true,skip_links=true"
            f":{self.data / folder_name}"
        )


def use_source(work, url, connection):
    """Runs `work(source)` on a loop of its own."""

    async def main():
        sources = Sources()
        try:
            source = sources.open(url, connection)
            await source.check()
            return await work(source)
        finally:
            sources.close()

    return asyncio.run(main())


async def names(source):
    return [entry.path for entry in await transfer.list_files(source, "")]


class Scripted(OpenSsh):
    """asyncssh's server, for the dialogues and faults that OpenSSH cannot be made to show."""

    def __init__(self, files=asyncssh.SFTPServer, prompts=(("Kennwort: ",),), **options):
        super().__init__()
        self.answers_given, self._options = [], options | {"sftp_factory": files}
        outer = self

        class Logins(asyncssh.SSHServer):
            def password_auth_supported(self):
                return True

            def validate_password(self, user, password):
                outer.answers_given.append(password)
                return password == PASSWORD

            def kbdint_auth_supported(self):
                return True

            def get_kbdint_challenge(self, *_):
                self.rounds = [("", "", "", [(p, False) for p in some]) for some in prompts]
                return self.rounds.pop(0)

            def validate_kbdint_response(self, user, answers):
                outer.answers_given += answers
                return answers in ([], [PASSWORD]) and (not self.rounds or self.rounds.pop(0))

        self._options["server_factory"] = Logins

    def prepare(self):
        self._make_keys()

    def start(self):
        started = threading.Event()

        async def serve():
            self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
            listener = await asyncssh.listen(
                "127.0.0.1",
                self.port,
                server_host_keys=[self.host_key],
                gss_host=None,
                **self._options,
            )
            started.set()
            await self._stopped.wait()
            listener.close()

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()
        assert started.wait(60)

    def stop(self):
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()
