"""TF Serving's REST routes, a health check, and what a request must pass to reach them."""

import logging
import secrets
import zlib
from typing import Any

import anyio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from icdkeras.errors import InputError
from icdkeras.serving.protocol import format_reply, parse_request
from icdkeras.serving.servable import ModelFolder, Servable, TooLarge

logger = logging.getLogger(__name__)

LOOPBACK_NAMES = ("127.0.0.1", "localhost")
MAX_BODY_BYTES = 64_000_000
REQUESTS_AT_ONCE = 2  # each uses every core, so more would only cost memory
GZIP = 16 + zlib.MAX_WBITS  # how zlib names that format


def create_app(models: ModelFolder, token: str | None = None) -> Starlette:
    """With a `token`, every route but the health check needs it as a bearer token."""
    api = _Api(models, token)
    routes = [Route("/health", api.health)]
    for model in ("/v1/models/{name}/versions/{version:int}", "/v1/models/{name}"):
        routes += [
            Route(f"{model}:predict", api.predict, methods=["POST"]),
            Route(f"{model}/metadata", api.metadata),
            Route(model, api.status),
        ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _refusal})


class _Api:
    def __init__(self, models: ModelFolder, token: str | None) -> None:
        self.models, self.token = models, token
        self.turns = anyio.Semaphore(REQUESTS_AT_ONCE)

    async def health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def status(self, request: Request) -> Response:
        status = {
            "version": str(self._admit(request).version),
            "state": "AVAILABLE",
            "status": {"error_code": "OK", "error_message": ""},
        }
        return JSONResponse({"model_version_status": [status]})

    async def metadata(self, request: Request) -> Response:
        servable = self._admit(request)
        spec = {"name": self.models.name, "signature_name": "", "version": str(servable.version)}
        signatures = {"signature_def": servable.signature_definitions}
        return JSONResponse({"model_spec": spec, "metadata": {"signature_def": signatures}})

    async def predict(self, request: Request) -> Response:
        servable = self._admit(request)
        try:
            body = await _read_body(request)
            async with self.turns:
                reply = await anyio.to_thread.run_sync(_answer, servable, body, request)
        except InputError as error:
            raise HTTPException(413 if isinstance(error, TooLarge) else 400, str(error)) from None
        except ClientDisconnect:
            raise HTTPException(400, "The request was cut off.") from None
        except Exception as error:  # the server would log its message, which might quote a note
            logger.error("A request failed with %s.", type(error).__name__)
            raise HTTPException(500, f"The server failed with {type(error).__name__}.") from None
        return Response(reply, media_type="application/json")

    def _admit(self, request: Request) -> Servable:
        """Check who is asking, and give the version that they ask for."""
        if self.token is not None:
            scheme, _, sent = request.headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(sent.encode(), self.token.encode())
            if scheme.lower() != "bearer" or not is_right:
                message = 'Send the token in the header "Authorization: Bearer TOKEN".'
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        # A web page can point its own host name at this machine, and then read the replies.
        elif request.headers.get("host", "").partition(":")[0].lower() not in LOOPBACK_NAMES:
            raise HTTPException(403, "Without a token, the server answers only as localhost.")

        servable, asked = self.models.current, request.path_params
        if asked["name"] != self.models.name or asked.get("version") not in (
            None,
            servable.version,
        ):
            served = f"{self.models.name}, version {servable.version}"
            raise HTTPException(404, f"Servable not found for request. This server has {served}.")
        return servable


def _answer(servable: Servable, body: bytes, client: Request) -> bytes:
    def stop_if_gone() -> None:
        if anyio.from_thread.run(client.is_disconnected):
            raise ClientDisconnect

    request = parse_request(body, servable.input_ranks)
    outputs = servable.predict(request.signature, request.inputs, stop_if_gone)
    return format_reply(outputs, request.by_row)


async def _read_body(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    if request.headers.get("content-encoding", "").lower() != "gzip":
        return bytes(body)
    try:
        unpacked = zlib.decompressobj(GZIP).decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        raise InputError("The body is not gzip, as its Content-Encoding says.") from None
    _check_size(len(unpacked))
    return unpacked


def _check_size(num_bytes: int) -> None:
    if num_bytes > MAX_BODY_BYTES:
        raise TooLarge(f"A request may have {MAX_BODY_BYTES:,} bytes. Send fewer notes at a time.")


def _refusal(request: Request, error: Any) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
