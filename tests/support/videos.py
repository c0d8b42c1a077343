"""Small videos and DICOM files whose frames show their own number."""

from fractions import Fraction

import av
import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, VLEndoscopicImageStorage, generate_uid

from polypflow.data.media.video import open_video

PATIENT = "Nordmann^Kari"


def numbered(number):
    """A 96 x 64 picture with the number in twelve black or white bars."""
    bits = (number >> np.arange(12)) & 1
    return np.tile(np.repeat(bits * 255, 8).astype(np.uint8)[None, :, None], (64, 1, 3))


def number_of(picture):
    row = picture.rgb[len(picture.rgb) // 2, :, 1]
    bars = row[((np.arange(12) + 0.5) / 12 * len(row)).astype(int)]
    return int(((bars > 127) << np.arange(12)).sum())


def write_video(
    path, frames, *, codec="libx264", ticks=None, options=None, muxer=None, prepare=None
):
    """Frames are 1/25 s apart, unless `ticks` gives their times in that unit."""
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=25, options={"g": "20", **(options or {})})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if prepare:
            prepare(stream)
        for tick, rgb in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def make_dicom(pixels, photometric="RGB", bits=8, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID = VLEndoscopicImageStorage, generate_uid()
    dataset.PatientName = PATIENT
    dataset.set_pixel_data(pixels, photometric, bits)
    dataset.update(tags)
    return dataset


def save_dicom(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return path


def frames_at_times(path, times_s, min_side=None):
    with open_video(path, min_side) as clip:
        yield from map(clip.at_time, times_s)


def frames_at_indices(path, indices, min_side=None):
    with open_video(path, min_side) as clip:
        yield from map(clip.at_index, indices)
