"""Fills a CCTA report template from Coronode's SR, as an interface engine would. Needs only pydicom.

python examples/prefill.py sr.dcm
"""

import sys
from pathlib import Path
from string import Template

import pydicom

TEMPLATE = Template(Path(__file__).with_name("ccta-report.txt").read_text())

# The codes are listed in docs/structured-report.md.
SEGMENTS = {
    "LM": "3227004",
    "pLAD": "68787002",
    "mLAD": "91748002",
    "dLAD": "36672000",
    "D1": "91750005",
    "D2": "91751009",
    "RI": "244252004",
    "pCx": "52433000",
    "LCx": "6511003",
    "OM1": "91754001",
    "OM2": "91755000",
    "LPDA": "91760001",
    "LPLB": "57823005",
    "pRCA": "91083009",
    "mRCA": "450960006",
    "dRCA": "41879009",
    "RPDA": "53655008",
    "RPLB": "17269004",
}
STATUSES = {
    "52101004": "seen",
    "PARTLY": "only partly assessable",
    "373068000": "seen, name uncertain",
    "122288": "not visualized",
    "UNIDENTIFIED": "not identified",
    None: "not identified",  # L-PDA and L-PLB are listed only where they were found.
}
DOMINANCES = {"253728007": "right", "253729004": "left", "253730009": "balanced", "373068000": "undetermined"}
MEASUREMENTS, GROUP, EVALUATIONS, FINDING_SITE = "126010", "125007", "C0034375", "363698007"
LENGTH, MEAN_DIAMETER, PHASE, FINDINGS = "410668003", "397413000", "246092007", "121070"


def children(item, concept):
    return [child for child in item.ContentSequence if child.ConceptNameCodeSequence[0].CodeValue == concept]


def value(item, concept):
    """The code, number or text of the child with this concept name; None if there is none."""
    for child in children(item, concept):
        if child.ValueType == "CODE":
            return child.ConceptCodeSequence[0].CodeValue
        return float(child.MeasuredValueSequence[0].NumericValue) if child.ValueType == "NUM" else child.TextValue
    return None


def describe(site, evaluations, groups):
    words = [STATUSES[value(evaluations, site)]]
    for group in (group for group in groups if value(group, FINDING_SITE) == site):
        if length := value(group, LENGTH):
            words.append(f"{length:.0f} mm long")
        if diameter := value(group, MEAN_DIAMETER):
            words.append(f"mean diameter {diameter:.1f} mm")
    return ", ".join(words)


def prefill(sr):
    (evaluations,) = children(sr, EVALUATIONS)
    if value(evaluations, "REFUSAL"):
        return value(evaluations, FINDINGS)
    groups = [group for measurements in children(sr, MEASUREMENTS) for group in children(measurements, GROUP)]
    return TEMPLATE.substitute(
        {name: describe(site, evaluations, groups) for name, site in SEGMENTS.items()},
        accession=sr.AccessionNumber,
        phase=value(evaluations, PHASE) or "not recorded",
        dominance=DOMINANCES[value(evaluations, "DOMINANCE")],
        notes=" ".join(note.TextValue for note in children(evaluations, "NOTE")) or "No automatic notes.",
    )


if __name__ == "__main__":
    print(prefill(pydicom.dcmread(sys.argv[1])))
