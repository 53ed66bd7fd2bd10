"""Parameters that come as a table: a DataFrame, a list of dicts, or a dict of columns."""

import re
from collections.abc import Mapping, Sequence

import jax
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.options import index_of
from jaxplore.core.settings import JaxploreError
from jaxplore.core.system import System

Cells = Sequence | np.ndarray
Table = Mapping[str, Cells]

_MAY_BE_THOUSANDS = r"[-+]?[1-9]\d{0,2}([.,])\d{3}"
_HAS_A_DECIMAL_COMMA = r"[-+]?\d*,\d+([eE][-+]?\d+)?"


def as_table(starts: PyTree, like: PyTree) -> Table | None:
    """The columns of starts that are a table, or `None` if they are in the parameters' own form."""
    if type(starts).__module__.startswith("pandas"):
        starts = starts.to_frame().T if starts.ndim == 1 else starts
        return {str(name).strip(): column.to_numpy() for name, column in starts.items()}
    if not (isinstance(like, dict) and jax.tree_util.all_leaves(list(like.values()))):
        return None
    if isinstance(starts, list | tuple) and all(isinstance(row, Mapping) for row in starts):
        names = {name for row in starts for name in row}
        return {name: [row.get(name, np.nan) for row in starts] for name in names}
    if not isinstance(starts, Mapping):
        return None
    is_one_row = not any(isinstance(one, list | tuple) or np.ndim(one) for one in starts.values())
    if is_one_row:
        return {name: [starts[name]] for name in starts}
    for name, cells in starts.items():
        if not (isinstance(cells, list | tuple) or np.ndim(cells)):
            raise JaxploreError(f"starts must have a row for each individual, but {name} has none")
    return {
        name: cells if isinstance(cells, list | tuple) else np.asarray(cells)
        for name, cells in starts.items()
    }


def from_table(table: Table, like: Mapping[str, PyTree], system: System) -> list[np.ndarray]:
    """An array for each parameter, with a row for each start. Other columns are ignored.

    Args:
        like: the shape and the type of each parameter, by its name.
    """
    count = max(map(len, table.values()), default=0)
    texts = (cell.strip() for cells in table.values() for cell in cells if isinstance(cell, str))
    has_decimal_commas = any(
        re.fullmatch(_HAS_A_DECIMAL_COMMA, text) and not re.fullmatch(_MAY_BE_THOUSANDS, text)
        for text in texts
    )

    def column(name: str) -> Cells | None:
        cells = table.get(f"params.{name}".rstrip("."), table.get(name))
        in_any_case = [n for n in table if n.casefold() == name.casefold()]
        is_clear = len(in_any_case) == 1 == sum(n.casefold() == name.casefold() for n in like)
        return table[in_any_case[0]] if cells is None and is_clear else cells

    def numbers(name: str, cells: Cells, is_whole: bool) -> np.ndarray:
        if len(cells) != count:
            raise JaxploreError(f"the starts have {count} rows, but {name} has {len(cells)}")
        is_numeric = isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"
        if is_numeric and name not in system.options and np.isfinite(cells).all() and not is_whole:
            return np.asarray(cells)  # a long column of plain numbers needs no look at each
        rows = []
        for row, cell in enumerate(cells, 1):
            try:
                if name in system.options:
                    rows.append(index_of(cell, system.options[name]))
                else:
                    rows.append(_number(cell, is_whole, has_decimal_commas))
            except ValueError as error:
                raise JaxploreError(
                    f"{name or 'params'} in row {row} of the starts {error}"
                ) from None
        return np.array(rows)

    def rows_of(name: str, one: PyTree) -> np.ndarray:
        is_whole = one.dtype.kind in "biu"
        if (cells := column(name)) is not None:
            return numbers(name, cells, is_whole)
        if name in system.fixed_params:
            return np.full((count, *one.shape), system.fixed_params[name])
        entries, lacks = [], ""
        if name.startswith(tuple(f"{part}." for part in system.bulky_params)):
            lacks = "; a CSV file leaves that out, so give the run's folder or an .npz export"
        for index in np.ndindex(one.shape):
            if (cells := column(entry := ".".join(filter(None, [name, *map(str, index)])))) is None:
                raise JaxploreError(
                    f"the starts have no column {entry or 'params'}, as their names, which in a "
                    f"file are its first row, are {_names(table):.200}{lacks}"
                )
            entries.append(numbers(entry, cells, is_whole))
        return np.column_stack(entries).reshape(count, *one.shape)

    return [rows_of(name, one) for name, one in like.items()]


def _names(table: Table) -> str:
    return ", ".join(dict.fromkeys(name.removeprefix("params.") for name in table))


def _number(cell: PyTree, is_whole: bool, has_decimal_commas: bool) -> PyTree:
    """A cell as a number or an array. The message of a `ValueError` says what is wrong with it."""
    value = cell
    if isinstance(cell, str):
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        found = re.fullmatch(_MAY_BE_THOUSANDS, text)
        if found and (found[1] == ",") != has_decimal_commas:
            raise ValueError(f"is {text}, which may be a fraction or thousands: write it plainly")
        value = {"true": 1, "false": 0, "": np.nan}.get(text.casefold(), text.replace(",", "."))
    try:
        number = np.asarray(np.nan if value is None else value, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"must be a number, not {cell!r:.60}") from None
    if not np.isfinite(number).all():
        raise ValueError("is empty, or is not finite")
    if is_whole and (number % 1).any():
        raise ValueError(f"must be a whole number, not {cell!s:.60}")
    return number
