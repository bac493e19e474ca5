"""What all tables of the settings file share: no unknown keys, and the kinds of value that recur."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat

MAX_AE_TITLE_LENGTH = 16


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)


def check_ae_title(title: str) -> str:
    if not (0 < len(title) <= MAX_AE_TITLE_LENGTH and title.isascii() and title.isprintable()) or "\\" in title:
        raise ValueError(f"an AE title is 1 to {MAX_AE_TITLE_LENGTH} ASCII characters, without a backslash")
    return title


def _absolute(path: Path) -> Path:
    return path.expanduser().absolute()


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


AeTitle = Annotated[str, AfterValidator(check_ae_title)]
Port = Annotated[int, Field(ge=1, le=65535)]
Seconds = Annotated[PositiveFloat, Field(le=1e9)]
Folder = Annotated[Path, AfterValidator(_absolute)]
File = Annotated[Path, AfterValidator(_absolute), AfterValidator(_existing)]
