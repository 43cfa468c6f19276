"""The config file that `robustframe scan --config` writes, for `run` to take as it is."""

import dataclasses
import glob
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from robustframe.checks.rules import Rules
from robustframe.cli.outputs import check_destination, check_store, write_text
from robustframe.cli.sources import Origin
from robustframe.errors import RobustFrameError
from robustframe.files.request import ReadOptions
from robustframe.files.storage import is_uri, shown
from robustframe.hosts.table import Table
from robustframe.quoting import literal
from robustframe.redaction import redact
from robustframe.scanning.columns import HOLDS_DATES
from robustframe.scanning.nightly import Draft, draft_check
from robustframe.scanning.scanned import ScannedTable
from robustframe.text import counted, listed, printable

_STORE = "audits"
_PREFACE = """\
# `robustframe run` fails while rows stand out, old ones too. Once you have looked into the rows of a check,
# `robustframe accept CONFIG NAME` stops counting them."""
# A batch is only offered. With a date of birth for its batch, a check would let nearly all rows pass unseen.
_BATCH_OFFER = "# If this is the date on which a row arrived, remove the # to judge only the new rows."


class _Variable(str):
    """The name of an environment variable, which holds what must not stand in a file."""


class ScanConfig:
    def __init__(
        self, destination: str, source: Origin, reading: ReadOptions, memory_limit: str | None
    ) -> None:
        """Refuse before the scan a destination that would not do."""
        if is_uri(destination):
            raise RobustFrameError("--config must be a file on this machine, as `run` reads no other.")
        check_destination("--config", destination, source.inputs, [".toml"])
        self._path = Path(destination).expanduser()
        if self._path.is_file() and not _is_unchanged(self._path):
            raise RobustFrameError(
                f"--config {destination} would overwrite a file that was written or edited by hand. "
                "Delete it, or choose another name."
            )
        folder = self._path.parent.resolve()
        try:
            check_store(Rules("check", store=str(folder / _STORE), run_id="run"), source)
        except RobustFrameError:
            raise RobustFrameError(
                f"--config {destination}: the runs are stored beside it, and would be read as part of "
                f"{source.name}. Choose a folder outside the source."
            ) from None
        shared = dataclasses.asdict(_seen_from(folder, source)) | dataclasses.asdict(reading)
        shared = {"source": shared.pop("location"), **shared}
        self._shared = {key: _without_secret(key, value) for key, value in shared.items() if value}
        self._settings = {"store": _STORE} | ({"memory_limit": memory_limit} if memory_limit else {})

    @property
    def _secret_notes(self) -> list[str]:
        return [
            f"The config holds no secret, so `run` reads its {key} from the environment variable {value}."
            for key, value in self._shared.items()
            if isinstance(value, _Variable)
        ]

    def write(self, scanned: ScannedTable, table: Table) -> list[str]:
        """Returns sentences on what the user must know of the config."""
        notes = self._secret_notes
        lines = [_PREFACE, *(f"# {note}" for note in notes), "", *_entries(self._settings)]
        drafts = [draft_check(model, scanned, table) for model in scanned.judged]
        for name, draft in zip(_check_names(drafts), drafts, strict=True):
            lines += ["", *self._check(name, draft, scanned)]
        write_text(_signed("\n".join([*lines, ""])), str(self._path))
        if lenient := [draft.model.column for draft in drafts if draft.missed]:
            notes.append(f"The config's checks pass some values that the scan flagged, in {listed(lenient)}.")
        return notes

    def _check(self, name: str, draft: Draft, scanned: ScannedTable) -> Iterator[str]:
        yield f"# {printable(draft.model.words)}"
        rows = counted(scanned.rows, "scanned row")
        yield f"# Of the {rows}, it checked {draft.checked:,} and flagged {draft.flagged:,}."
        if draft.missed:
            yield f"# It passed {counted(draft.missed, 'value')} that the scan flagged."
        yield "[[check]]"
        entries = {"name": name, **self._shared, **draft.options}
        if scanned.key:
            entries["key"] = list(scanned.key)
        given, own = entries.pop("where", None), draft.omissions.conditions
        yield from _entries(entries)
        if given or own:
            yield f"where = {_condition(given, own)}"
        if dates := [column.name for column in scanned.layout.columns if column.reason == HOLDS_DATES]:
            yield _BATCH_OFFER
            yield f"# batch = {_toml(dates[0])}"


def _seen_from(folder: Path, source: Origin) -> Origin:
    """The same source for `run`, which works from the config's folder."""
    if source.location is not None:
        location = source.location if is_uri(source.location) else _relative(source.location, folder)
        return dataclasses.replace(source, location=location)
    if folder == Path.cwd():
        return source
    # The paths in a query cannot be rewritten, but DuckDB can be told where they start.
    start = f"SET file_search_path = {literal(_relative('.', folder))};"
    return dataclasses.replace(source, sql=f"{start} {source.sql}")


def _relative(location: str, folder: Path) -> str:
    """A path or a glob. One that is absolute stays so, unless it leads into the folder."""
    path = Path(location).expanduser()
    if path.is_absolute() and not path.is_relative_to(folder):
        return location
    here, start = str(Path.cwd()), str(folder)
    if not (path.exists() or path.is_absolute()):  # The folders that now precede a glob are no patterns.
        here, start = glob.escape(here), glob.escape(start)
    return Path(os.path.relpath(here / path, start)).as_posix()


def _without_secret(key: str, value: str) -> str:
    has_secret = redact(value) != value or (key == "source" and shown(value) != value)
    return _Variable(f"ROBUSTFRAME_{key.upper()}") if has_secret else value


def _check_names(drafts: Sequence[Draft]) -> Iterator[str]:
    """The names of the columns. `run` refuses two that differ in case alone."""
    taken = set()
    for draft in drafts:
        name = str(draft.model.column)
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        yield name


def _condition(given: str | None, own: list[str]) -> str:
    """The user's condition and a check's own, as one value of TOML."""
    parts = list(map(_escaped, own))
    if given is not None:
        # The line break ends any comment in the user's SQL.
        parts.insert(0, f"({_escaped(given)}\\n)" if own else _escaped(given))
    return f'"{" AND ".join(parts)}"'


def _entries(entries: dict[str, Any]) -> list[str]:
    return [f"{key} = {_toml(value)}" for key, value in entries.items()]


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return f'"{_escaped(value)}"' if isinstance(value, str) else str(value)


def _escaped(text: str) -> str:
    """As it stands between the quotes of a string. TOML escapes what JSON does, and DEL too."""
    if isinstance(text, _Variable):
        return f"${{{text}}}"
    plain = re.sub(r"\$\{[A-Za-z_]\w*\}", r"$\g<0>", text)  # `run` would read it from the environment.
    return json.dumps(plain, ensure_ascii=False)[1:-1].replace("\x7f", r"\u007f")


def _signed(body: str) -> str:
    """With a checksum, by which a later scan knows that it may replace the file."""
    checksum = zlib.crc32(body.encode())
    return (
        f"# Written by robustframe scan, which will not replace it once you edit it ({checksum:08x}).\n{body}"
    )


def _is_unchanged(path: Path) -> bool:
    text = path.read_text("utf-8", errors="replace")
    return not text or text == _signed(text.partition("\n")[2])
