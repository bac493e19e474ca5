"""Where the status page listens, and who may see it."""

import re
from typing import Self

from pydantic import Field, IPvAnyAddress, SecretStr, field_validator, model_validator

from coronode.config.section import Port, Section
from coronode.config.tls import ServerTls

MIN_SECRET_LENGTH = 16
HOST_NAME = re.compile(r"[A-Za-z0-9_.-]+")


def check_secret(secret: str) -> str:
    """It travels in a header too, which holds ASCII only."""
    if len(secret) < MIN_SECRET_LENGTH or not (secret.isascii() and secret.isprintable()) or secret != secret.strip():
        raise ValueError(f"a login secret is at least {MIN_SECRET_LENGTH} ASCII characters, with no space at its ends")
    return secret


class WebSettings(Section):
    enabled: bool = True
    host: IPvAnyAddress = Field(default="127.0.0.1", validate_default=True)
    port: Port = 8112
    allowed_hosts: tuple[str, ...] = ()
    require_login: bool = True
    secret: SecretStr | None = None
    tls: ServerTls | None = None

    @field_validator("allowed_hosts")
    @classmethod
    def _check_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(HOST_NAME.fullmatch(name) for name in names):
            raise ValueError("each is a bare host name or an IPv4 address, with no scheme, port or wildcard")
        return tuple(name.lower() for name in names)

    @field_validator("secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is not None:
            check_secret(secret.get_secret_value())
        return secret

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        if not self.require_login and not self.host.is_loopback:
            raise ValueError(f"listening on {self.host} needs the login")
        return self
