import torch

from coronode.core.segments import Structure
from coronode.models.heart import _one_piece_each


def test_a_stray_piece_does_not_become_another_stray_piece():
    logits = torch.zeros(8, 30, 10, 10)
    logits[0] = 1
    logits[Structure.LV, :5] = logits[Structure.MYOCARDIUM, 5:10] = 5
    logits[Structure.MYOCARDIUM, 25:, :2], logits[Structure.LV, 25:, :2] = 5, 4
    labels = _one_piece_each(logits).argmax(0)
    assert (labels[:5] == Structure.LV).all()
    assert (labels[10:] == 0).all()
