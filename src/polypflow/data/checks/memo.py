"""Results that a second validation need not work out again."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter

_BYTES_AS_TEXT = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
_KEYS_A_QUERY = 500


class Memo[Value]:
    """A table on disk from keys to values of one type. It empties when this package changes."""

    def __init__(self, folder: Path, name: str, kind: type[Value]) -> None:
        self._path = folder / "validation" / f"{name}.sqlite"
        self._codec = TypeAdapter(tuple[kind], config=_BYTES_AS_TEXT)  # type: ignore[valid-type]

    def find(self, keys: Sequence[str]) -> dict[str, Value]:
        found = {}
        with self._database() as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                query = f"SELECT * FROM memo WHERE key IN ({','.join('?' * len(some))})"
                for key, value in database.execute(query, some):
                    (found[key],) = self._codec.validate_json(value)
        return found

    def keep(self, pairs: Iterable[tuple[str, Value]]) -> None:
        rows = [(key, self._codec.dump_json((value,))) for key, value in pairs]
        with self._database() as database:
            database.executemany("REPLACE INTO memo VALUES (?, ?)", rows)

    def recall(self, key: str, work_out: Callable[[], Value]) -> Value:
        found = self.find([key])
        if key not in found:
            found[key] = work_out()
            self.keep(found.items())
        return found[key]

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value BLOB)")
            if database.execute("PRAGMA user_version").fetchone() != (_code_version(),):
                database.execute("DELETE FROM memo")
                database.execute(f"PRAGMA user_version = {_code_version()}")
            yield database


@cache
def _code_version() -> int:
    modules = sorted(Path(__file__).parents[1].rglob("*.py"))
    return zlib.crc32(b"".join(module.read_bytes() for module in modules)) >> 1
