"""Signing in and out."""

import logging
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from coronode.web.login import Login, cookie_name
from coronode.web.rendering import login_page

router = APIRouter()
log = logging.getLogger(__name__)


@router.get("/login")
async def ask(request: Request) -> Response:
    return login_page(request, "/", HTTPStatus.OK)


@router.post("/login")
async def sign_in(request: Request, secret: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "") -> Response:
    login: Login = request.app.state.login
    client = request.client.host if request.client else "?"
    if not login.is_secret(secret):
        log.warning("A wrong login secret came from %r.", client)
        return login_page(request, then, HTTPStatus.FORBIDDEN)
    log.info("Someone signed in to the status page from %r.", client)
    # One slash keeps it on this site. The response escapes backslashes and tabs, which browsers would skip.
    response = RedirectResponse("/" + then.lstrip("/"), HTTPStatus.SEE_OTHER)
    is_https = request.url.scheme == "https"
    response.set_cookie(cookie_name(request), login.start_session(), secure=is_https, httponly=True, samesite="lax")
    return response


@router.post("/logout")
async def sign_out(request: Request) -> Response:
    request.app.state.login.end_session(request.cookies.get(cookie_name(request), ""))
    response = RedirectResponse("/login", HTTPStatus.SEE_OTHER)
    response.delete_cookie(cookie_name(request))
    return response
