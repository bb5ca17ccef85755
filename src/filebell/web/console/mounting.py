"""Adds the console to the app."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from filebell.web.access import STATIC
from filebell.web.console import (
    accounts,
    files,
    forms,
    overview,
    parts,
    runs,
    site,
    watches,
    workflows,
)
from filebell.web.console.rendering import STATIC_FOLDER, error_page

_ROUTERS = [
    overview.router,
    watches.router,
    files.router,
    workflows.router,
    runs.router,
    forms.router,
    parts.router,
    site.router,
    accounts.router,
]


def add_console(app: FastAPI) -> None:
    app.state.error_page = error_page
    app.mount(STATIC, StaticFiles(directory=STATIC_FOLDER))
    for router in _ROUTERS:
        app.include_router(router)
