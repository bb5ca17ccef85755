"""Definitions that between them use every key, in each of its spellings."""

SECRET = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"

_SELECTION = {
    "match": ["*.csv", "*.txt"], "regex": [r"a{1,2}\.x", " b"], "case_sensitive": True,
    "ignore": ["*.bak"], "default_ignore": False, "recursive": True, "depth": 2, "unit": "file",
}  # fmt: skip

DEFINITIONS = {
    "connections": {
        "sftp": {
            "url": "sftp://me%40x@[::1]:1/out box", "description": "two\nlines",
            "password": SECRET, "key_file": "key", "passphrase": {"env": "PHRASE"},
            "known_hosts": "hosts", "host_key": "SHA256:" + "a" * 43, "max_connections": 2,
            "timeout": 45,
        },
        "ftps": {
            "url": "ftps://127.0.0.1:1", "password": {"file": "word"}, "ca_file": "ca.pem",
            "implicit_tls": True,
        },
        "smb": {"url": "smb://me@127.0.0.1:1/share", "domain": "CORP", "timeout": "1m30s"},
        "s3": {
            "url": "s3://bucket/a", "endpoint": "http://127.0.0.1:1", "region": "eu",
            "access_key": SECRET, "secret_key": {"vault": "secret/a#b"},
        },
    },
    "workflows": {"flow": {"parameters": {"a": "", "b": ""}, "tasks": {"nap": {"sleep": 1}}}},
    "actions": {
        "command": {
            "command": ["echo", "", "a b", "it's \"x\"", "c\\d", "1\n2", "|", "{paths}"],
            "jobs": 2, "batch": 3, "retries": 0, "timeout": "10m", "worker": "w", "description": "",
        },
        "shell": {"shell": " echo 1\necho '<b>'\n"},
        "http": {
            "http": "http://127.0.0.1:1/a", "secret": SECRET, "ca_file": "ca.pem",
            "headers": {"X-B": "1", "Authorization": SECRET, "X-A": {"env": "A"}},
        },
        "secret url": {"http": f"http://127.0.0.1:1/a?token={SECRET}"},
        "copy": {"copy": "/to", "connection": "sftp"},
        "python": {"python": "os:getcwd"},
        "workflow": {"workflow": "flow", "parameters": {"b": "{path}", "a": ""}},
        "email": {
            "email": {
                "to": ['"Doe, J" <j@example.com>', "k@example.com"], "from": "f@example.com",
                "smtp": "smtp://127.0.0.1:1", "subject": "s", "body": "b\n", "user": "u",
                "password": SECRET, "ca_file": "ca.pem",
            }
        },
        "kafka": {
            "kafka": {
                "brokers": ["127.0.0.1:1", "127.0.0.1:2"], "topic": "t", "format": "event",
                "partitions": 2, "replicas": 2, "presign": False, "tls": True, "ca_file": "ca.pem",
                "cert_file": "c", "key_file": "k", "sasl": "plain", "user": "u", "password": SECRET,
            }
        },
    },
    "watches": {
        "a/b <i>": {
            "description": "d", "enabled": False, "owner": "o", "pool": "p", "connection": "ftps",
            "paths": [
                "/one", {"path": "/two", "connection": "sftp", **_SELECTION}, {"path": "/three"},
                {"path": "/four", "recursive": False},
            ],
            **_SELECTION, "min_size": "1.5 MB", "min_age": 60, "max_age": "2Y10M3D5H",
            "settle": "500ms", "stable_polls": 2, "marker": "{name}.done",
            "checksum": "{name}.md5", "interval": "2m", "poll": True, "timezone": "Europe/Rome",
            "skip_existing": True, "missing_path": "stop", "accept_mount": True,
            "keep_history": "30d",
            "actions": {
                "created": ["shell", "http"], "modified": ["http"], "deleted": [],
                "failed": ["email"], "late": ["email"], "unavailable": ["email"],
            },
            "after": {"move": "done"}, "after_failure": {"move": "bad"},
            "expect": [
                {"by": "0 6 * * 1-5", "within": "12h", "match": ["a*"], "min_files": 2},
                {"every": "1h", "except": ["2027-12-25", "2027-12-26"]},
            ],
        },
        "short": {"paths": "s", "actions": ["shell"], "after": "delete", "depth": 1},
        "created only": {
            "paths": "c", "actions": {"created": ["shell"]}, "after": "keep", "enabled": True,
            "after_failure": "keep", "recursive": False,
        },
    },
}  # fmt: skip
