"""A backlog of files, each printed as a line of JSON by a watcher that stays up."""

from dataclasses import replace
from functools import partial

from bench import camel, contenders, rates
from tests.support.servers.sftp import USER, OpenSsh

CLI = "filebell watch"
_AT_ONCE = "--recursive", "--settle", "0"


def _output(bench):
    return rates.lines_in(bench.folder() / "out")


def _filebell(bench, inbox, lines):
    return contenders.filebell(*_AT_ONCE)(bench, inbox, lines.output, [])


def _camel(settings):
    def start(bench, inbox, lines):
        return camel.routing(bench, settings, "lines", lines.output, source=f"file:{inbox}?")

    return start


def lines(bench):
    watchers, names = {CLI: _filebell} | camel.both(_camel), bench.names(100_000)
    rates.backlog(bench, "files to JSON lines", names, watchers, partial(_output, bench), 10)


def over_sftp(bench):
    """Neither downloads a file, and neither waits to see it unchanged."""

    def ours(bench, inbox, lines):
        login = "--key-file", server.key_file, "--known-hosts", server.known_hosts
        start = contenders.filebell(*_AT_ONCE, *login, "--stable-polls", "0", "--interval", "100ms")
        return start(bench, server.url(inbox), lines.output, [])

    def theirs(bench, inbox, lines):
        path = inbox.relative_to(server.data)  # Camel's paths begin at the login folder.
        source = (
            f"sftp:{USER}@127.0.0.1:{server.port}/{path}?download=false&stepwise=false"
            f"&privateKeyFile={server.key_file}&knownHostsFile={known_hosts}"
            "&useUserKnownHostsFile=false&strictHostKeyChecking=yes&"
        )
        quick = {"poll": 100, "lock": "none"}
        return camel.routing(bench, "safe", "lines", lines.output, source=source, **quick)

    with OpenSsh() as server:
        bench = replace(bench, root=server.folder().path)
        known_hosts = bench.folder() / "known_hosts"  # Camel's client takes no * for the port.
        known_hosts.write_text(server.known_hosts.read_text().replace("*", str(server.port)))
        watchers = {CLI: ours} | ({camel.SAFE: theirs} if camel.is_installed() else {})
        title, names = "files on SFTP to JSON lines", bench.names(20_000)
        rates.backlog(bench, title, names, watchers, partial(_output, bench))
