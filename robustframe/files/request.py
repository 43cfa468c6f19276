"""What a caller asks of the reader, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from duckdb import DuckDBPyRelation

from robustframe.errors import RobustFrameError


@dataclass(frozen=True)
class Columns:
    """The columns that the user named. One that has two roles is read in the role that stands first here."""

    y: str | Sequence[str] = ()
    weights: str | None = None
    train: str | None = None
    time: str | None = None
    batch: str | None = None
    x: Sequence[str] = ()
    by: Sequence[str] = ()
    key: Sequence[str] = ()
    # Whether every other column of a CSV file, a workbook or JSON gets the type that its cells show.
    infer: bool = False

    @property
    def roles(self) -> dict[str, list[str]]:
        """The names in each role, in the order of the fields."""
        return {
            role: [names] if isinstance(names, str) else list(names or ())
            for role, names in vars(self).items()
            if role != "infer"
        }

    @property
    def names(self) -> list[str]:
        """Each name once, y first."""
        return list(dict.fromkeys(name for names in self.roles.values() for name in names))


@dataclass(frozen=True)
class ReadOptions:
    """The user's word on what a file leaves open, and on the rows to keep."""

    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    where: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise RobustFrameError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise RobustFrameError(f"--date-order takes 'dmy' or 'mdy', not {self.date_order!r}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise RobustFrameError(
                f"--encoding {self.encoding!r} is unknown. Common ones are utf-8, cp1252, cp932 and utf-16."
            ) from None


@dataclass(frozen=True)
class Loaded:
    """A table, in the order of its files, and what the user must be told about how it was read."""

    relation: DuckDBPyRelation
    # From each name as the user gave it to the name in `relation`, which is the file's own spelling.
    names: dict[str, str]
    # Sentences for the summary. They quote cells, so they are not markup.
    notes: list[str] = field(default_factory=list)
    # `relation` with a further column for each that has cells which could not be read, holding their text.
    with_unread: DuckDBPyRelation | None = None
    # The first such cell of each of those columns.
    unread: dict[str, str] = field(default_factory=dict)
    # The columns of the model whose type follows from their cells, and so may differ in the next file.
    inferred: Sequence[str] = ()
    # A sentence for each column that `relation` does not hold as the file does. They forbid writing rows.
    altered: Sequence[str] = ()
