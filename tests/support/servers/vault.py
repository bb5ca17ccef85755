"""A real Vault, in its development mode."""

import hvac

from tests.support.servers.base import Server, program
from tests.support.site import until

TOKEN = "r00t-t0ken"


class Vault(Server):
    def __init__(self, tls=False):
        self.program = program("vault")
        super().__init__()
        self.tls, self.ca_file = tls, self.root / "vault-ca.pem"
        self.address = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"

    def command(self):
        argv = [self.program, "server", "-dev", "-dev-no-store-token"]
        argv += [f"-dev-listen-address=127.0.0.1:{self.port}", f"-dev-root-token-id={TOKEN}"]
        if self.tls:
            argv += ["-dev-tls", f"-dev-tls-cert-dir={self.root}"]
        # Clustering would take the next port, which may be another test's.
        (settings := self.root / "vault.hcl").write_text("disable_clustering = true\n")
        environment = {"HOME": str(self.root), "CHECKPOINT_DISABLE": "1"}
        return [*argv, f"-config={settings}"], {"env": environment}

    def answers(self):
        # It listens before it has mounted secret/.
        return "Root Token:" in (self.root / "output").read_text()

    @property
    def environment(self):
        trust = {"VAULT_CACERT": str(self.ca_file)} if self.tls else {}
        return {"VAULT_ADDR": self.address, "VAULT_TOKEN": TOKEN, **trust}

    @property
    def client(self):
        return hvac.Client(self.address, TOKEN, verify=str(self.ca_file) if self.tls else True)

    def put(self, path, mount="secret", **fields):
        def stored():
            try:
                return self.client.secrets.kv.v2.create_or_update_secret(
                    path, fields, mount_point=mount
                )
            except hvac.exceptions.InvalidRequest:  # A new mount is busy for a moment.
                return None

        until(stored)
