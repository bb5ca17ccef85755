"""Routes that check the caller first, and then take any body as JSON within limits."""

import json
import re
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, ClassVar, Final

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError
from starlette.datastructures import MutableHeaders

from filebell.config.problems import label, suggest
from filebell.errors import UsageError
from filebell.web.access import guard_of
from filebell.web.replies import API, Json

DEEPEST: Final = 20
SLASH_IN_NAME: Final = "\0"
_MOST_UNKNOWN = 20
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Given(BaseModel):
    """A request's body, or its query. A misspelt key is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")
    advice: ClassVar[Mapping[str, str]] = {}  # For keys that people expect.

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if isinstance(given, dict) and (unknown := [key for key in given if key not in known]):
            errors = [cls._unknown(key, known) for key in unknown[:_MOST_UNKNOWN]]
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return given

    @classmethod
    def _unknown(cls, key: str, known: list[str]) -> InitErrorDetails:
        context = {"advice": cls.advice.get(key) or suggest(key, known)}
        error = PydanticCustomError("unknown_key", "unknown key; {advice}", context)
        return {"type": error, "loc": (label(key),), "input": None}


class Problem(BaseModel):
    key: str
    message: str


class Error(BaseModel):
    error: str
    hint: str
    problems: list[Problem]


REFUSALS: Final[dict[int | str, dict[str, Any]]] = {
    "4XX": {
        "model": Error,
        "description": "The cause, and the cure.",
    }
}


def _check(value: Any, depth: int = 0) -> None:
    if depth > DEEPEST:
        raise RecursionError
    if isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(part, depth + 1)
    elif isinstance(value, str) and _NOT_TEXT.search(value):
        raise UsageError("the body holds a NUL character or half a surrogate pair", "Remove it.")
    elif isinstance(value, int | float) and not abs(value) < 2**63:
        raise UsageError("the body holds a number that is out of range", "Stay below 2^63.")


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise UsageError(f"the body has the key {key[:100]!r} twice", "Keep one.")
        found[key] = value
    return found


def _check_json(body: bytes) -> None:
    try:
        _check(json.loads(body, object_pairs_hook=_once_each))
    except UsageError:
        raise
    except RecursionError:
        raise UsageError(f"the body is nested more than {DEEPEST} deep", "Flatten it.") from None
    except ValueError as error:
        where = f": {error}" if isinstance(error, json.JSONDecodeError) else ""
        raise UsageError(f"the body is not JSON{where}", "Send JSON in UTF-8.") from None


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, guard = super().get_route_handler(), guard_of(self.dependant)

        async def checked(request: Request) -> Response:
            # `curl -d` calls whatever it sends a form.
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            request = Request(request.scope, request.receive)
            for key, value in request.path_params.items():
                request.path_params[key] = value.replace(SLASH_IN_NAME, "/")
            if guard:
                await guard(request)
            if self.body_field and (body := await request.body()):
                _check_json(body)
            return await handle(request)

        return checked


def api_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix=API,
        tags=[tag],
        route_class=_Route,
        default_response_class=Json,
        responses=REFUSALS,
    )
