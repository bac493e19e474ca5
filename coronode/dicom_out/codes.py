"""The coded concepts of the SEG and the SR. Interface engines map on these, so they are frozen."""

from pydicom.sr.coding import Code

from coronode.core.analysis import Dominance, Side, Sinus, Status
from coronode.core.segments import SEGMENTS, Segment

PRIVATE_SCHEME = "99CORONODE"  # for the few concepts that have no standard code

# Titles and containers
MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
ANALYSIS_REPORT = Code("122600", "DCM", "Cardiovascular Analysis Report")
IMAGING_MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
MEASUREMENT_GROUP = Code("125007", "DCM", "Measurement Group")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")

# Context
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en", "RFC5646", "English")
OBSERVER_TYPE = Code("121005", "DCM", "Observer Type")
DEVICE = Code("121007", "DCM", "Device")
DEVICE_UID = Code("121012", "DCM", "Device Observer UID")
DEVICE_NAME = Code("121013", "DCM", "Device Observer Name")
PROCEDURE_REPORTED = Code("121058", "DCM", "Procedure reported")
CT_PROCEDURE = Code("25045-6", "LN", "CT unspecified body region")  # the only CT in the template's list
CORONARY_CTA = Code("419545005", "SCT", "CT angiography of coronary arteries")
ALGORITHM_NAME = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")
ALGORITHM_PARAMETERS = Code("111002", "DCM", "Algorithm Parameters")

# One segment
TRACKING_IDENTIFIER = Code("112039", "DCM", "Tracking Identifier")
TRACKING_UID = Code("112040", "DCM", "Tracking Unique Identifier")
FINDING = Code("121071", "DCM", "Finding")
ARTERY_LUMEN = Code("67170007", "SCT", "Lumen of artery")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
REFERENCED_SEGMENT = Code("121191", "DCM", "Referenced Segment")
SOURCE_SERIES = Code("121232", "DCM", "Source series for segmentation")
IMAGE_REGION = Code("111030", "DCM", "Image Region")
SOURCE_OF_MEASUREMENT = Code("121112", "DCM", "Source of Measurement")
LENGTH = Code("410668003", "SCT", "Length")
LUMEN_DIAMETER = Code("397413000", "SCT", "Vessel lumen diameter")
VOLUME = Code("118565006", "SCT", "Volume")
DERIVATION = Code("121401", "DCM", "Derivation")
MEAN = Code("373098007", "SCT", "Mean")
MILLIMETRE = Code("mm", "UCUM", "mm")
CUBIC_MILLIMETRE = Code("mm3", "UCUM", "cubic millimeter")

# The whole study
FINDINGS = Code("121070", "DCM", "Findings")
COMMENT = Code("121106", "DCM", "Comment")
SERIES_NUMBER = Code("113607", "DCM", "Series Number")
SERIES_DESCRIPTION = Code("SERIES", PRIVATE_SCHEME, "Series description")
CARDIAC_PHASE = Code("246092007", "SCT", "Cardiac cycle phase")
DOMINANCE = Code("DOMINANCE", PRIVATE_SCHEME, "Coronary dominance")
QUALITY_NOTE = Code("NOTE", PRIVATE_SCHEME, "Quality note")
REFUSAL_REASON = Code("REFUSAL", PRIVATE_SCHEME, "Reason not analysed")

# The SEG
ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
BACKGROUND = Code("125040", "DCM", "Background")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
SEGMENTATION = Code("113076", "DCM", "Segmentation")
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")

UNDETERMINED = Code("373068000", "SCT", "Undetermined")
STATUSES = {
    Status.SEEN: Code("52101004", "SCT", "Present"),
    Status.PARTLY_ASSESSABLE: Code("PARTLY", PRIVATE_SCHEME, "Partly assessable"),
    Status.UNCERTAIN_NAME: UNDETERMINED,
    Status.NOT_VISUALIZED: Code("122288", "DCM", "Not visualized"),
    Status.NOT_IDENTIFIED: Code("UNIDENTIFIED", PRIVATE_SCHEME, "Not identified"),
}
DOMINANCES = {
    Dominance.RIGHT: Code("253728007", "SCT", "Right Coronary Dominance"),
    Dominance.LEFT: Code("253729004", "SCT", "Left Coronary Dominance"),
    Dominance.BALANCED: Code("253730009", "SCT", "Balanced Coronary Dominance"),
    Dominance.UNDETERMINED: UNDETERMINED,
}
OSTIA = {
    Side.LEFT: Code("76862008", "SCT", "Ostium of left coronary artery"),
    Side.RIGHT: Code("56789007", "SCT", "Ostium of right coronary artery"),
}
SINUSES = {
    Sinus.LEFT: Code("36371001", "SCT", "Left Sinus of Valsalva"),
    Sinus.RIGHT: Code("89093001", "SCT", "Right Sinus of Valsalva"),
    Sinus.NON_CORONARY: Code("24865005", "SCT", "Non-coronary Sinus"),
    Sinus.UNDETERMINED: UNDETERMINED,
}


def segment_code(segment: Segment) -> Code:
    return Code(SEGMENTS[segment].snomed_code, "SCT", SEGMENTS[segment].meaning)
