"""What an experiment's report shows, and by which names."""

from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError

from fedauth.errors import InputError
from fedauth.settings import Settings


class Style(Settings):
    """The `[report]` table of a grid file."""

    columns: tuple[str, ...] = ()
    """Those of the results table, in order. By default, all."""
    labels: dict[str, str] = Field(default_factory=dict)
    """What to print in place of a column's name, or of a value such as `krum(clip=2)`."""

    @classmethod
    def read(cls, table: object, path: Path) -> Self:
        """Labels have dots in their keys, so this is no matter for `parse`."""
        try:
            return cls.model_validate(table)
        except ValidationError:
            raise InputError(
                f'{path}: [report] takes columns = ["name"] and labels = {{ "name" = "text" }}'
            ) from None

    def overridden(self, other: Style) -> Style:
        return Style(columns=other.columns or self.columns, labels=self.labels | other.labels)

    def label(self, name: object, otherwise: str = "") -> str:
        return self.labels.get(str(name), otherwise or str(name))
