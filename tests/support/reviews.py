import cv2
import numpy as np

from polypflow.data.phantom.drawing import Polyp, draw_frame
from polypflow.procedure.jobs import Job, key_of
from polypflow.procedure.reviews import record_review
from polypflow.procedure.summary import BestFrame, Lesion
from polypflow.store.artifacts import open_store
from polypflow.store.bundles import Pin

VIEW = (1000, 0, 1448, 448)


def review(workspace, number, decision, patient=None):
    """Of the upper left quarter of a frame whose view was written at half size."""
    store, random = open_store(workspace.artifacts), np.random.default_rng(number)
    models = {"detection": Pin("detection", "detection:1", "", 1)}
    job = Job(id=f"procedure{number}", models=models, video="none", patient=patient)
    rgb = draw_frame([Polyp.random(random)], random)[0][:, 56:280]
    store.write(key_of(job.id, "results", "a.jpg"), cv2.imencode(".jpg", rgb)[1].tobytes())
    best = BestFrame(frame=0, time_s=0, box=(1040, 40, 1224, 224), score=1, picture="a.jpg")
    lesion = Lesion(lesion=1, first_s=0, alert_s=0, last_s=0, frames=1, best_frames=[best])
    record_review(store, job, lesion, VIEW, decision)
    store.delete("procedures")
    return store
