"""What a picture's path says of it: its class, sequence, centre and split."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from polypflow.data.manifest import Presence, Split
from polypflow.data.media.kinds import VIDEO_SUFFIXES
from polypflow.data.readers import names
from polypflow.data.readers.tree import File, Folder

_NUMBER = re.compile(r"\d+(?:[-_]\d+)*")
_NUMBERED_FRAME = re.compile(r"(.*(?:seq|frame|vid|clip|case).*?)\d+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Setting:
    presence: Presence
    diagnosis: str | None
    centre: str | None
    lesion_id: str | None


def setting_of(folder: Folder) -> Setting:
    classes = [part for part in folder.place if names.names_a_class(part)]
    presence = names.presence_of(classes[-1]) if classes else "unknown"
    return Setting(
        presence=presence,
        diagnosis=_diagnosis(classes[-1]) if presence == "polyp" else None,
        centre=next(filter(None, map(names.centre_of, (folder.root.name, *folder.parts))), None),
        lesion_id=_lesion_path(folder.place),
    )


def _diagnosis(folder: str) -> str | None:
    """Without the number of `adenoma_07` or `2_serrated`."""
    return folder.strip("0123456789_- ") if names.is_diagnosis(folder) else None


def _lesion_path(place: Sequence[str]) -> str | None:
    """Down to a folder like `lesion3` or `adenoma_07`."""
    depths = [depth for depth, part in enumerate(place, start=1) if names.names_a_lesion(part)]
    return "/".join(place[: depths[-1]]) if depths else None


def capture_of(picture: File, setting: Setting) -> tuple[str | None, str | None]:
    """The lesion and the light mode. `adenoma/07_WL.mp4` and `adenoma/07_NBI.mp4` show one."""
    if not setting.diagnosis:
        return setting.lesion_id, None
    rest, light_mode = names.split_light_mode((*picture.folder.place, picture.stem))
    is_video = picture.suffix in VIDEO_SUFFIXES
    return setting.lesion_id or (rest if light_mode or is_video else None), light_mode


def split_of(folder: Folder) -> Split | None:
    return next(filter(None, map(names.split_of, reversed(folder.place))), None)


def name_sequences(pictures: Sequence[File], *, polyp_free: bool) -> dict[File, str]:
    """A sequence goes by its folder or its video's stem; by its path where that name is taken."""
    members: dict[tuple[str, ...], list[File]] = defaultdict(list)
    stills: dict[Folder, list[File]] = defaultdict(list)
    for picture in pictures:
        if picture.suffix in VIDEO_SUFFIXES:
            members[(*picture.folder.place, picture.stem)].append(picture)
        else:
            stills[picture.folder].append(picture)
    for folder, frames in stills.items():
        if path := _sequence_path(folder, frames, polyp_free):
            members[path] += frames
    last_names = Counter(path[-1] for path in members)
    return {
        picture: path[-1] if last_names[path[-1]] == 1 else "/".join(path)
        for path, frames in members.items()
        for picture in frames
    }


def _sequence_path(folder: Folder, frames: list[File], polyp_free: bool) -> tuple[str, ...]:
    place = folder.place
    for depth, part in enumerate(place, start=1):
        if names.names_a_sequence(part):
            return place[:depth]
    if place and not names.split_of(place[-1]):
        in_class = any(names.presence_of(part) == "none" for part in place[:-1])
        if polyp_free or in_class or _NUMBER.fullmatch(place[-1]):
            return place
    if not place and not folder.root.is_file():
        top = folder.root.name
        if names.names_a_sequence(top) or (polyp_free and _are_numbered_frames(frames)):
            return (top,)
    return ()


def _are_numbered_frames(frames: list[File]) -> bool:
    """Like `frame_0001`, `frame_0002`. A bare `1`, `2` is as likely to number unrelated stills."""
    prefixes = {match and match[1] for match in (_NUMBERED_FRAME.fullmatch(f.stem) for f in frames)}
    return len(frames) > 1 and len(prefixes) == 1 and None not in prefixes
