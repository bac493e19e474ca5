"""The storage classes and transfer syntaxes whose images can be analysed."""

from pydicom import uid

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)

# One pydicom plugin for each syntax: left to choose, pydicom takes whichever is installed, and some
# misread signed pixels. Lossy syntaxes come last, so that no sender is asked to discard detail.
DECODERS = {
    uid.ExplicitVRLittleEndian: "",
    uid.ImplicitVRLittleEndian: "",
    uid.DeflatedExplicitVRLittleEndian: "",
    uid.ExplicitVRBigEndian: "",
    uid.RLELossless: "pylibjpeg",
    uid.JPEGLosslessSV1: "gdcm",
    uid.JPEGLossless: "gdcm",
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEG2000Lossless: "pylibjpeg",
    uid.HTJ2KLossless: "pylibjpeg",
    uid.HTJ2KLosslessRPCL: "pylibjpeg",
    uid.JPEGLSNearLossless: "pyjpegls",
    uid.JPEG2000: "pylibjpeg",
    uid.HTJ2K: "pylibjpeg",
}

TRANSFER_SYNTAXES = tuple(DECODERS)

# The other two may hold lossless data too, so for them only the image's own flag counts.
LOSSY_SYNTAXES = (uid.JPEGLSNearLossless,)
