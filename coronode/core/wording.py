"""The analysis in figures and words, the same in the SR, the JSON and the pictures."""

from collections.abc import Sequence

from coronode.core.analysis import DISCLAIMER, Analysis, Finding, Sizes, Status
from coronode.core.segments import SEGMENTS

_MEASURED_HEADINGS = {
    Status.SEEN: "Seen",
    Status.PARTLY_ASSESSABLE: "Only partly assessable",
    Status.UNCERTAIN_NAME: "Seen, but of uncertain name",
}
_MISSING_HEADINGS = {
    Status.NOT_VISUALIZED: "Not visualized, so occlusion is not excluded",
    Status.NOT_IDENTIFIED: "Branches not identified",
}


def as_reported(sizes: Sizes) -> Sizes:
    """Rounded once, here, so that no two outputs differ in the last digit."""
    mean, least = (None if mm is None else round(mm, 2) for mm in (sizes.mean_diameter_mm, sizes.min_diameter_mm))
    return Sizes(round(sizes.length_mm, 1), round(sizes.volume_mm3, 1), mean, least)


def images_used(analysis: Analysis) -> str | None:
    """Leaves out the series description, which is free text and may name the patient."""
    if analysis.source is None:
        return None
    number, phase = analysis.source.series_number, analysis.source.phase
    series = "Unnumbered series" if number is None else f"Series {number}"
    return f"{series}, phase {phase}" if phase else series


def findings_text(analysis: Analysis) -> str:
    """Fit to paste into a report. It says what was measured and what was not seen, and grades nothing."""
    lines = ["Automatic coronary segmentation. Stenosis and plaque were not assessed."]
    if images := images_used(analysis):
        lines.append(f"{images}.")
    lines.append(f"Dominance: {analysis.arteries.dominance}.")
    for status, heading in (_MEASURED_HEADINGS | _MISSING_HEADINGS).items():
        if findings := [finding for finding in analysis.arteries.findings if finding.status is status]:
            legend = " (length, mean lumen diameter)" if status in _MEASURED_HEADINGS else ""
            lines.append(f"{heading}{legend}: {_listed(findings)}.")
    lines += [f"Note: {note.text}" for note in analysis.notes]
    return "\n".join([*lines, DISCLAIMER])


def _listed(findings: Sequence[Finding]) -> str:
    return "; ".join(SEGMENTS[finding.segment].name + _measured(finding.sizes) for finding in findings)


def _measured(sizes: Sizes | None) -> str:
    if sizes is None:
        return ""
    sizes = as_reported(sizes)
    diameter = "diameter not assessable" if sizes.mean_diameter_mm is None else f"{sizes.mean_diameter_mm:.1f} mm"
    return f" {sizes.length_mm:.0f} mm, {diameter}"
