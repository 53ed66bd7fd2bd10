"""Reading a CSV file of starts, as a person or a spreadsheet has saved it."""

import csv
import io
from pathlib import Path

from jaxtyping import PyTree

from jaxplore.core.settings import JaxploreError, Json, one_line


def table_of(path: Path) -> PyTree:
    """A CSV file as a DataFrame of text, whose numbers are read once it is known what they are."""
    import pandas

    text = path.read_text("utf-8-sig", errors="replace").lstrip()
    if "\0" in text:
        raise JaxploreError(f"{path} has NUL bytes, as UTF-16 does: save it as CSV UTF-8")

    # With no `sep`, pandas finds the separator. But it would find one in a lone name too.
    has_columns = any(mark in text.partition("\n")[0] for mark in ",;\t|")
    options: Json = {"sep": None if has_columns else ";", "engine": "python", "header": None}
    options |= {"dtype": str, "keep_default_na": False, "skipinitialspace": True}
    try:
        names = pandas.read_csv(io.StringIO(text), nrows=1, **options).iloc[0].str.strip()

        def without_blanks(cells: list[str]) -> list[str]:
            if "".join(cells[len(names) :]).strip():
                raise JaxploreError(
                    f"{path} has {len(names)} names in its first row, which must name the columns, "
                    f"but more cells in the row {cells!r:.80}"
                )
            return cells[: len(names)]

        rows = pandas.read_csv(io.StringIO(text), on_bad_lines=without_blanks, **options)
    except (csv.Error, pandas.errors.ParserError, pandas.errors.EmptyDataError) as error:
        raise JaxploreError(f"{path} is not a table of starts ({one_line(error)})") from error

    if twice := names[names.duplicated() & (names != "")].tolist():
        raise JaxploreError(f"{path} has two columns called {twice[0]}")
    table = rows.iloc[1:].fillna("").set_axis(names, axis=1).loc[:, (names != "").to_numpy()]
    return table[(table.map(str.strip) != "").any(axis=1)]
