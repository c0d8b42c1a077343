"""Stills, masks, videos and DICOM, as upright RGB pictures."""
