"""The pages, their two buttons, and the downloads."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from coronode.web.board import Search, TheBoard
from coronode.web.rendering import page

NOTICES = {
    "retry": "The node will analyse it again. Only another outcome, or other weights, give a new revision.",
    "resend": "The node will send the latest result again, with the same UIDs.",
}
MEDIA_TYPES = {".png": "image/png", ".json": "application/json", ".dcm": "application/dicom"}

router = APIRouter()


@router.get("/")
def studies(request: Request, board: TheBoard, search: Annotated[Search, Query()]) -> Response:
    return page(request, "studies.html", status=board.status(), found=board.studies(search), search=search)


@router.get("/rejections")
def rejections(request: Request, board: TheBoard) -> Response:
    return page(request, "rejections.html", status=board.status())


@router.get("/studies/{name}")
def study(request: Request, board: TheBoard, name: str, did: str = "") -> Response:
    destinations = [destination.name for destination in board.settings.destinations]
    return page(request, "study.html", details=board.study(name), destinations=destinations, notice=NOTICES.get(did))


@router.get("/studies/{study_name}/results/{key}/{name:path}")
def download(board: TheBoard, study_name: str, key: str, name: str) -> Response:
    if not (path := board.file(study_name, key, name)):
        raise HTTPException(HTTPStatus.NOT_FOUND, "The study has no such file. The node may have deleted it.")
    return FileResponse(
        path,
        media_type=MEDIA_TYPES.get(path.suffix, "application/octet-stream"),
        filename=f"{study_name}-{path.name}",
        content_disposition_type="inline" if path.suffix == ".png" else "attachment",
    )


@router.post("/studies/{name}/retry")
def retry(board: TheBoard, name: str) -> Response:
    return RedirectResponse(f"/studies/{board.retry(name)}?did=retry", HTTPStatus.SEE_OTHER)


@router.post("/studies/{name}/resend")
def resend(board: TheBoard, name: str, destination: Annotated[str, Form()] = "") -> Response:
    study_id, _ = board.resend(name, destination)
    return RedirectResponse(f"/studies/{study_id}?did=resend", HTTPStatus.SEE_OTHER)
