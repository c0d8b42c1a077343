"""Finds the picture that a label is about."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

from polypflow.data.readers import names
from polypflow.data.readers.tree import File, Folder

_Place = tuple[str, ...]
_FRAME_NUMBER = re.compile(r"\D{0,6}\d+")


def fold(name: str) -> str:
    """Labels written on Windows or macOS differ from file names in case and in accents' form."""
    return unicodedata.normalize("NFC", name).casefold()


class Lookup:
    def __init__(self, pictures: Iterable[File]) -> None:
        self._in_folder: dict[Folder, dict[str, list[File]]] = defaultdict(dict)
        self._anywhere: dict[str, list[File]] = defaultdict(list)
        for picture in pictures:
            stem = fold(picture.stem)
            self._in_folder[picture.folder].setdefault(stem, []).append(picture)
            self._anywhere[stem].append(picture)
        self._at: dict[_Place, list[Folder]] = defaultdict(list)
        self._ending_in: dict[_Place, list[Folder]] = defaultdict(list)
        for folder in self._in_folder:
            place = tuple(map(names.words, folder.place))
            self._at[place].append(folder)
            for start in range(1, len(place)):
                self._ending_in[place[start:]].append(folder)

    def has_pictures_at(self, place: _Place) -> bool:
        return tuple(map(names.words, place)) in self._at

    def find(self, stem: str, place: _Place) -> list[File]:
        """The pictures of that name whose place fits best. More than one means doubt."""
        stem = fold(stem)
        if stem not in self._anywhere:
            return []
        for folders in self._folders_like(tuple(map(names.words, place))):
            if found := [
                one for folder in folders for one in self._in_folder[folder].get(stem, ())
            ]:
                return found
        # Every video has a frame 0001, so that name alone proves nothing.
        return [] if place and _FRAME_NUMBER.fullmatch(stem) else self._anywhere[stem]

    def _folders_like(self, place: _Place) -> Iterator[list[Folder]]:
        yield self._at.get(place, [])
        yield self._ending_in.get(place, [])
        for start in range(1, len(place) + 1):
            yield self._at.get(place[start:], [])
