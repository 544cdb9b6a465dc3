"""The routes that the suite in e2e/adapters drives, in FastAPI."""

import json
import logging
from collections.abc import Awaitable, Callable
from os import environ
from typing import Any
from urllib.request import urlopen

from fastapi import FastAPI, HTTPException, Request, Response, WebSocket
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse, StreamingResponse
from starlette.middleware.sessions import SessionMiddleware

import sojourn_starlette as sojourn

Endpoint = Callable[[Request, Any], Awaitable[Response | None]]
IS_STOCK = environ.get("STORE") == "stock"

logging.basicConfig()
app = FastAPI()
cookie: dict[str, Any] = {"session_cookie": environ.get("COOKIE_NAME", "session")}
if seconds := environ.get("LIFETIME_SECONDS"):
    cookie["max_age"] = int(seconds)
if IS_STOCK:
    app.add_middleware(SessionMiddleware, secret_key="for tests only", **cookie)
else:
    app.add_middleware(
        sojourn.SessionMiddleware,
        url=environ.get("SOJOURN_URL"),
        api_key=environ.get("SOJOURN_API_KEY"),
        api_key_file=environ.get("SOJOURN_API_KEY_FILE"),
        ca_file=environ.get("SOJOURN_CA_FILE"),
        timeout=environ.get("SOJOURN_TIMEOUT_SECONDS"),
        namespace=environ.get("NAMESPACE"),
        shared_login=environ.get("SHARED_LOGIN"),
        find_user=str if environ.get("SHARED_LOGIN") else None,
        user_key="user",
        passive_paths=["/passive/*"],
        **cookie,
    )


@app.exception_handler(Exception)
async def crashed(request: Request, error: Exception) -> Response:
    """Uvicorn closes the connection after an exception. Without the header, a client may reuse it."""
    return PlainTextResponse("Internal Server Error", 500, {"Connection": "close"})


def route(*paths: str, private: bool = False) -> Callable[[Endpoint], None]:
    """Add an endpoint, which gets the request and its form. One that returns nothing answers 204."""

    def add(endpoint: Endpoint) -> None:
        async def serve(request: Request) -> Response:
            if name := request.query_params.get("hold"):
                await run_in_threadpool(lambda: urlopen(f"{environ['HOLD_URL']}/{name}", timeout=60).close())
            if private and "user" not in request.session:
                raise HTTPException(401)
            response = await endpoint(request, await request.form())
            if request.query_params.get("then") == "crash":
                raise RuntimeError("The test asked for a crash.")
            if request.query_params.get("then") == "redirect":
                return RedirectResponse("/me", 302)
            return response or Response(status_code=204)

        for path in paths:
            app.add_api_route(path, serve, methods=["GET", "HEAD", "POST"])

    return add


def store(request: Request, form: Any) -> None:
    request.session[form["name"]] = json.loads(form["value"])


@route("/plain")
async def plain(request: Request, form: Any) -> Response:
    return PlainTextResponse("ok")


@route("/private", private=True)
async def private(request: Request, form: Any) -> Response:
    return PlainTextResponse(request.session["user"])


@route("/me", "/passive/me")
async def me(request: Request, form: Any) -> Response:
    attributes = {name: value for name, value in request.session.items() if name.startswith("my_")}
    return JSONResponse({"user": request.session.get("user"), "attributes": attributes})


@route("/set", "/passive/set")
async def set_value(request: Request, form: Any) -> None:
    store(request, form)


@route("/remove")
async def remove(request: Request, form: Any) -> None:
    request.session.pop(form["name"], None)


@route("/append")
async def append(request: Request, form: Any) -> None:
    request.session[form["name"]].append(json.loads(form["value"]))


@route("/set-unserializable")
async def set_unserializable(request: Request, form: Any) -> None:
    request.session[form["name"]] = lambda: None


@route("/stream")
async def stream(request: Request, form: Any) -> Response:
    store(request, form)
    return StreamingResponse(["first\n", "last\n"])


@route("/login")
async def login(request: Request, form: Any) -> None:
    if form["password"] != "secret":
        raise HTTPException(401)
    request.session.pop("user", None)
    request.session["user"] = form["username"]


@route("/logout", "/destroy")
async def logout(request: Request, form: Any) -> None:
    request.session.clear()


@route("/logout-and-set")
async def logout_and_set(request: Request, form: Any) -> None:
    request.session.clear()
    store(request, form)


@route("/change-id", private=True)
async def change_id(request: Request, form: Any) -> None:
    if IS_STOCK:  # A signed cookie has no id. It is signed anew.
        request.session.update()
    else:
        await sojourn.change_id(request)


@route("/second-factor")
async def second_factor(request: Request, form: Any) -> None:
    await sojourn.record_second_factor(request, form["method"])
    request.session["my_verified"] = True


@route("/remember-cookie")
async def remember_cookie(request: Request, form: Any) -> None:
    request.session["my_header"] = request.headers.get("Cookie", "")


@route("/devices")
async def list_devices(request: Request, form: Any) -> Response:
    found = await sojourn.list_devices(request)
    return JSONResponse([{"id": d.id, "current": d.current, "ip": d.ip, "userAgent": d.user_agent} for d in found])


@route("/logout-others")
async def logout_others(request: Request, form: Any) -> None:
    await sojourn.log_out_others(request)


@route("/logout-everywhere")
async def logout_everywhere(request: Request, form: Any) -> None:
    await sojourn.log_out_everywhere(request)


@app.websocket("/socket")
async def socket(websocket: WebSocket) -> None:
    if "user" not in websocket.session:
        return await websocket.close()
    await websocket.accept()
    async for _ in websocket.iter_text():
        await websocket.send_text(websocket.session["user"])
