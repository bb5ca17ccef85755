"""The real web server in a thread of the test's own process, with no engine behind it."""

import asyncio
import threading
from concurrent.futures import Future

import httpx

from filebell.actions.outlet import Outlet
from filebell.actions.supplies import Supplies
from filebell.config.keyring import Keyring
from filebell.ledger.store import Ledger
from filebell.operations import accounts
from filebell.operations.passes import ROLES
from filebell.sources import Sources
from filebell.web.desk import Desk
from filebell.web.server import WebServer


class Web:
    """`viewer`, `operator`, `admin` and `stranger` are HTTP clients."""

    def __init__(self, folder, listen="127.0.0.1:0", tls=(None, None), verify=False):
        self.folder, self.home = folder, folder / "home"
        self.problem, self.wakes = None, 0
        self.ledger = Ledger(self.home)
        self._server = WebServer(listen, *tls)
        self.url, self._verify, self._clients = self._server.url, verify, []
        started = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run(started)), daemon=True)
        self._thread.start()
        self._loop = started.result(60)
        self.tokens = {
            role: self.ledger.write(accounts.create_token, "test", role, role) for role in ROLES
        }
        self.viewer, self.operator, self.admin = map(self.client, self.tokens.values())
        self.stranger = self.client()
        self.api = self.client(self.tokens["admin"])
        self.api.base_url = f"{self.url}/api/v1"

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        options = {"verify": self._verify, "trust_env": False, "timeout": 60}
        self._clients.append(httpx.Client(base_url=self.url, headers=headers, **options))
        return self._clients[-1]

    async def _run(self, started):
        supplies = Supplies(
            home=self.home,
            keyring=Keyring(self.home),
            sources=Sources(),
            stdout=Outlet(1),
            stderr=Outlet(2),
            public_url=self.url,
        )
        self.desk = Desk(
            supplies, str(self.folder), lambda _: None, self._wake, lambda: self.problem
        )
        serving = asyncio.create_task(self._server.run(self.desk))
        waiting = asyncio.create_task(self._server.started.wait())
        await asyncio.wait([serving, waiting], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            started.set_exception(serving.exception())
            return
        started.set_result(asyncio.get_running_loop())
        await serving
        await supplies.release()
        supplies.sources.close()

    def _wake(self):
        self.wakes += 1

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        self._loop.call_soon_threadsafe(self._server.stop)
        self._thread.join()
        self.ledger.close()
