"""The login secret, and the browsers that have given it."""

import logging
import secrets
import tempfile
import time
from pathlib import Path

from fastapi import Request

from coronode.config.loading import SetupError
from coronode.config.settings import Settings
from coronode.config.web import check_secret
from coronode.scp.spool import Spool, sync

SECRET_FILE = "login-secret"
RANDOM_BYTES = 24
SESSION_S = 12 * 3600
MAX_SESSIONS = 1000

log = logging.getLogger(__name__)


def login_secret(settings: Settings) -> str:
    """The one in the settings, or else the one in the data folder, which the first start makes."""
    if settings.web.secret:
        return settings.web.secret.get_secret_value()
    path = Spool(settings.data_dir).database / SECRET_FILE
    try:
        if not path.exists():
            _write_privately(path, secrets.token_hex(RANDOM_BYTES))
        secret = check_secret(path.read_text(encoding="utf-8-sig", errors="replace").strip())
    except (OSError, ValueError) as error:
        raise SetupError(f"{path} cannot be used: {error}. Delete it, and the node makes a new one.") from None
    log.info("The login secret of the status page is in %s", path)
    return secret


def _write_privately(path: Path, secret: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:  # Only its owner may read it.
        file.write(secret + "\n")
    sync(draft := Path(file.name))
    draft.replace(path)
    sync(path.parent)


def cookie_name(request: Request) -> str:
    """Cookies know no ports, and two nodes on one machine must not sign each other's users out."""
    return f"coronode-{request.scope['server'][1]}"


class Login:
    """Used from the server's event loop alone. A restart ends every session."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self._ends_at: dict[str, float] = {}

    def is_secret(self, text: str) -> bool:
        return secrets.compare_digest(text.strip().encode(errors="replace"), self._secret)

    def admits(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        has_session = self._ends_at.get(request.cookies.get(cookie_name(request), ""), 0) > time.time()
        return has_session or (scheme.lower() == "bearer" and self.is_secret(token))

    def start_session(self) -> str:
        if len(self._ends_at) >= MAX_SESSIONS:
            del self._ends_at[next(iter(self._ends_at))]
        token = secrets.token_urlsafe(RANDOM_BYTES)
        self._ends_at[token] = time.time() + SESSION_S
        return token

    def end_session(self, token: str) -> None:
        self._ends_at.pop(token, None)
