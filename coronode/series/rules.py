"""What a site may change about which studies are analysed, and which of their series."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    """Each list holds pieces of text, looked for anywhere in a description, in any case."""

    require_cardiac: bool = True  # Skip a study with no sign of ECG gating or a cardiac protocol.
    min_age_years: int = 18  # Skip a patient known to be younger.
    cardiac_descriptions: tuple[str, ...] = ()  # Also mark a study, protocol or series as cardiac.
    exclude_descriptions: tuple[str, ...] = ()  # Never analyse such a study, protocol or series.
    prefer_descriptions: tuple[str, ...] = ()  # Rank these series first, in this order.
    preferred_phase_percent: float | None = None  # Rank by nearness to this phase, not diastole first.


# Someone who hands over a scan wants it analysed.
ANY_PATIENT_OR_PROTOCOL = Rules(require_cardiac=False, min_age_years=0)
