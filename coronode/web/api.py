"""The pages' data and actions, as JSON."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query

from coronode.web.board import Search, TheBoard
from coronode.web.views import Status, StudyDetails, StudyList

router = APIRouter(prefix="/api")


@router.get("/status")
def status(board: TheBoard) -> Status:
    return board.status()


@router.get("/studies")
def studies(board: TheBoard, search: Annotated[Search, Query()]) -> StudyList:
    return board.studies(search)


@router.get("/studies/{name}")
def study(board: TheBoard, name: str) -> StudyDetails:
    return board.study(name)


@router.post("/studies/{name}/retry", status_code=HTTPStatus.ACCEPTED)
def retry(board: TheBoard, name: str) -> dict[str, str]:
    return {"id": board.retry(name)}


@router.post("/studies/{name}/resend", status_code=HTTPStatus.ACCEPTED)
def resend(board: TheBoard, name: str, destination: str = "") -> dict[str, str | int]:
    study_id, count = board.resend(name, destination)
    return {"id": study_id, "objects": count}
