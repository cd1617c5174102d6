"""Whether acceleration has iOS's sign. The readings cannot tell: it is a phone upside down."""

from fedauth.data.files import File
from fedauth.data.layouts import Layout
from fedauth.data.settings import ReadingSettings
from fedauth.data.table import Table
from fedauth.errors import InputError


def has_ios_signs(
    layout: Layout, metadata: File | None, settings: ReadingSettings, source: str
) -> bool:
    signs = settings.signs or layout.signs
    if signs != "in Metadata.csv":
        return signs == "ios"
    facts = _first_row(metadata, ("platform", "standardisation")) if metadata else {}
    if facts.get("platform") not in ("android", "ios"):
        raise InputError(
            f"{source}: no Metadata.csv names the platform, on which {layout.name}'s signs depend; "
            "keep that file with the others, or use --set signs=android|ios"
        )
    return facts["platform"] == "ios" and facts.get("standardisation") != "true"


def _first_row(file: File, wanted: tuple[str, ...]) -> dict[str, str]:
    with file.open() as stream:
        table = Table.find(
            stream,
            str(file),
            is_header=lambda names: wanted[0] in map(str.lower, names),
            units=False,
        )
        columns = {name.lower(): i for i, name in enumerate(table.names) if name.lower() in wanted}
        cells = next(table.blocks(list(columns.values())), None) if columns else None
    return {name: (cells.text(i)[0] or "").lower() for name, i in columns.items()} if cells else {}
