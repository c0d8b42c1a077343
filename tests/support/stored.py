from polypflow.data.media.images import read_image
from polypflow.runtime.finder import open_predictor
from polypflow.workspace import Workspace


def answers_of(folder):
    """Some of each champion's raw figures on the stored image."""
    workspace, picture = Workspace.at(folder / "workspace"), read_image(folder / "image.jpg")
    detector, localizer, judge = (
        open_predictor(task, task, workspace) for task in ("detection", "localization", "risk")
    )
    view = (56, 0, 280, 224)
    return {
        "detection": detector.detect(picture, 0).scores[:1].tolist(),
        "localization": localizer.look_at([picture], view).maps()[0, ::40, ::40].ravel().tolist(),
        "risk": judge.read(picture, view, (90, 60, 170, 140), {})[0].tolist(),
    }
