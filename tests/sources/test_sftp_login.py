"""Signing in, and host keys."""

import asyncio
import re
import subprocess

import pytest

from filebell.config.address import parse_url
from filebell.config.connections import Connection
from filebell.errors import Unavailable
from filebell.sources import Sources
from tests.support.servers.base import PASSWORD, program
from tests.support.servers.sftp import (
    USER,
    OpenSsh,
    Scripted,
    make_key,
    names,
    public_line,
    use_source,
)
from tests.support.site import until


@pytest.fixture(scope="module")
def server():
    with OpenSsh() as running:
        yield running


@pytest.fixture(autouse=True)
def ssh_folder(tmp_path):
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh"


@pytest.fixture
def agent(server, tmp_path_factory, monkeypatch):
    socket = tmp_path_factory.mktemp("agent") / "s"
    with subprocess.Popen(
        [program("ssh-agent"), "-D", "-a", socket], stdout=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
            subprocess.run([program("ssh-add"), "-q", server.key_file], check=True)
            yield
        finally:
            process.terminate()


def signs_in(server, **changes):
    (folder := server.folder()).put("a")
    return use_source(names, folder.url(), server.connection(**changes)) == ["a"]


def refusal(server, **changes):
    with pytest.raises(Unavailable) as caught:
        signs_in(server, **changes)
    assert "\n" not in str(caught.value)
    assert PASSWORD not in str(caught.value)
    return str(caught.value)


def locked(key, file, passphrase="open sesame"):
    key.write_private_key(file, passphrase=passphrase, rounds=1, ignore_few_rounds=True)
    return str(file)


@pytest.mark.parametrize("secret", ["passphrase", "password"])
def test_a_key_with_a_passphrase(server, tmp_path, secret):
    settings = {"key_file": locked(server.user_key, tmp_path / "key"), "password": None}
    assert signs_in(server, **settings | {secret: "open sesame"})
    assert "cannot use the login key" in refusal(server, **settings | {secret: PASSWORD})


def test_a_missing_key_file_is_named(server, tmp_path):
    assert f"{tmp_path}/key: no such file" in refusal(server, key_file=f"{tmp_path}/key")


def test_a_password_that_unlocks_the_key_file_is_not_sent(tmp_path):
    with Scripted() as server:
        assert "login" in refusal(
            server, key_file=locked(server.user_key, tmp_path / "key", PASSWORD)
        )
        assert server.answers_given == []


def test_a_usual_key_is_unlocked_or_named_and_never_blocks_a_password(server, ssh_folder):
    file = locked(server.user_key, ssh_folder / "id_ed25519")
    assert signs_in(server, password="open sesame")
    assert signs_in(server)
    assert f"passphrase of {file}" in refusal(server, password=None)


def test_the_agent(server, agent):
    assert signs_in(server, password=None)


def test_identities_only_finds_a_locked_key_in_the_agent(server, agent, ssh_folder):
    (ssh_folder / "config").write_text("IdentitiesOnly yes\nIdentityFile ~/.ssh/work\n")
    assert "login" in refusal(server, password=None)
    locked(server.user_key, ssh_folder / "work")
    assert signs_in(server, password=None)


def test_an_alias_in_the_ssh_config(server, ssh_folder):
    (ssh_folder / "config").write_text(
        f"Host localhost\n HostName 127.0.0.1\n Port {server.port}\n User {USER}\n IdentityFile ~/.ssh/gone\n"
        f" IdentityFile {server.key_file}\n UserKnownHostsFile ~/gone {server.known_hosts}\n"
        " RemoteCommand false\n RequestTTY force\n"
    )
    (folder := server.folder()).put("a")
    url = f"sftp://localhost/~/{folder.name}"
    assert use_source(names, url, Connection(address=parse_url(url)[0])) == ["a"]


def test_a_key_and_a_password_together():
    with OpenSsh("AuthenticationMethods publickey,password") as server:
        assert signs_in(server, key_file=str(server.key_file))


def test_a_wrong_password_costs_one_attempt_though_there_are_keys(ssh_folder):
    make_key(ssh_folder / "id_ed25519")
    with OpenSsh() as server:
        assert "login" in refusal(server, password="wrong")
        until(
            lambda: re.search("(Disconnected from|closed by|reset by) authenticating", server.log())
        )
        assert re.findall(r"Failed (\w+)", server.log()) == ["password"]


@pytest.mark.parametrize("password_auth", [True, False])
def test_keyboard_interactive_gets_the_password_once(password_auth):
    with Scripted(prompts=[[], ["Kennwort: "], []], password_auth=password_auth) as server:
        assert signs_in(server)
        assert "login" in refusal(server, password="wrong")
        assert server.answers_given == [PASSWORD, "wrong"]


def test_a_second_question_is_reported_and_not_answered():
    with Scripted(prompts=[["Password: "], ["Code: "]], password_auth=False) as server:
        assert "asks 'Code:'" in refusal(server)
        assert server.answers_given == [PASSWORD]


@pytest.mark.parametrize(
    "config",
    ["", "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null", "UserKnownHostsFile none"],
)
def test_an_unknown_host_key_is_refused_whatever_the_ssh_config_says(server, ssh_folder, config):
    (ssh_folder / "config").write_text(config)
    message, fingerprint = refusal(server, known_hosts=None), server.host_key.get_fingerprint()
    for words in ("host key", "unknown", f"--host-key {fingerprint}", f"host_key: {fingerprint}"):
        assert words in message


def test_the_line_in_the_error_makes_the_host_known(server, ssh_folder):
    line = refusal(server, known_hosts=str(ssh_folder / "gone")).rpartition(": ")[2]
    (ssh_folder / "known_hosts").write_text(f"broken\n{line}\n")
    subprocess.run(
        [program("ssh-keygen"), "-H", "-f", ssh_folder / "known_hosts"], capture_output=True
    )
    assert signs_in(server, known_hosts=None)


def test_any_of_the_servers_keys_can_be_trusted(server, ssh_folder):
    for key in (server.host_key, server.second_host_key):
        assert signs_in(server, known_hosts=None, host_key=key.get_fingerprint())
        assert signs_in(server, known_hosts=None, host_key=public_line(key))
    (ssh_folder / "known_hosts").write_text(
        f"[127.0.0.1]:{server.port} {public_line(server.second_host_key)}"
    )
    assert signs_in(server, known_hosts=None)


def test_a_changed_or_revoked_host_key_gets_no_password(tmp_path):
    with Scripted() as server:
        for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256"):
            other = make_key(tmp_path / "other", kind)
            server.known_hosts.write_text(f"* {public_line(other)}")
            for pin in (None, other.get_fingerprint(), public_line(other)):
                assert f"has changed: it is {server.host_key.get_fingerprint()}" in refusal(
                    server, host_key=pin
                )
        line = f"* {public_line(server.host_key)}\n"
        server.known_hosts.write_text(f"{line}@revoked {line}")
        assert "revoked" in refusal(server)
        assert "neither a fingerprint" in refusal(server, host_key="SHA256:short")
        assert server.answers_given == []


def test_a_host_certificate(tmp_path):
    authority, key = make_key(tmp_path / "ca"), make_key(tmp_path / "key")
    authority.generate_host_certificate(key, "test", principals=["127.0.0.1"]).write_certificate(
        tmp_path / "cert"
    )
    with OpenSsh(f"HostKey {tmp_path}/key", f"HostCertificate {tmp_path}/cert") as server:
        server.known_hosts.write_text(f"@cert-authority * {public_line(authority)}")
        assert signs_in(server)
        server.known_hosts.write_text(f"@cert-authority * {public_line(server.user_key)}")
        assert "host key" in refusal(server)


def test_thirty_sources_on_a_server_with_low_max_startups():
    async def main(server, folders):
        sources = Sources()
        try:
            return await asyncio.gather(
                *(names(sources.open(f.url(), server.connection())) for f in folders)
            )
        finally:
            sources.close()

    with OpenSsh("MaxStartups 2") as server:
        folders = [server.folder() for _ in range(30)]
        for folder in folders:
            for number in range(3):
                folder.put(f"{number}/a")
        assert asyncio.run(main(server, folders)) == [["0/a", "1/a", "2/a"]] * 30
        assert server.log().count("Accepted password") <= 2
        assert "MaxStartups" not in server.log()


def test_an_account_without_sftp():
    with OpenSsh("ForceCommand echo This account is closed") as server:
        assert "SFTP did not start" in refusal(server)
