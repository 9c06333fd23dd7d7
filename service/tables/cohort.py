"""New rows, arranged as a fitted model expects them."""

from typing import cast

import numpy as np

from service.errors import Invalid
from service.schemas.base import Notice, Rows
from service.schemas.tables import Roles
from service.tables import audit, ids
from service.tables.coding import days, drop_incomplete, gather
from service.tables.lookup import Index, LabelIndex, index, sheet_hint
from service.tables.numbers import NOT_A_NUMBER
from service.tables.selection import Columns, Layout, Selection
from service.tables.suspects import UNMISTAKABLE
from service.tables.table import Floats, Mask, Table
from service.tables.wording import listed, quoted

_NOTHING = Layout([], {})
_UNSEEN = -1.0


def select_cohort(
    table: Table,
    roles: Roles,
    features: Layout,
    targets: Layout,
    confounds: Layout,
    *,
    need_targets: bool,
) -> Selection:
    """Columns are matched by name and labels by spelling. `where` does not apply."""
    find = index(table).find
    if not need_targets and all(find(name) is None for name in targets.names):
        targets = _NOTHING
    layouts = (features, confounds, targets)
    columns = [
        _find(table, features, "feature", required=True),
        _find(table, confounds, "confound", required=True),
        _find(table, targets, "target", required=need_targets),
    ]
    present = [column for each in columns for column in each if column is not None]
    used = set(present)
    if len(used) < len(present):
        raise _shared_column(table, layouts, columns)
    blocks = [_values(table, *pair) for pair in zip(layouts, columns, strict=True)]

    rows = Rows(given=table.n_rows, used=table.n_rows)
    warnings = list(table.notices)
    keep: Mask | None = None
    drop = roles.missing == "drop"
    for layout, found, values, must in zip(
        layouts, columns, blocks, (drop, drop, need_targets), strict=True
    ):
        for name in layout.categories:
            place = layout.names.index(name)
            unseen = values[:, place] == _UNSEEN
            if (column := found[place]) is not None and unseen.any():
                message = _unseen(table, column, unseen, layout.categories[name])
                warnings.append(Notice(code="unseen_label", message=message))
                values[unseen, place] = np.nan
                if layout is not targets or need_targets:
                    keep = np.ones(table.n_rows, bool) if keep is None else keep
                    reason = f"a label of {quoted(name)} that the model has not seen"
                    rows = rows.without(int((unseen & keep).sum()), reason)
                    keep &= ~unseen
                    if not rows.used:
                        raise Invalid("unseen_label", message)
        if must and values.size and np.isnan(values.min()):
            keep = np.ones(table.n_rows, bool) if keep is None else keep
            keep, rows = drop_incomplete(np.isnan(values), layout.names, keep, rows)
    if not rows.used:
        reasons = listed([f"{each.count:,} {each.reason}" for each in rows.dropped], quote=False)
        raise Invalid("no_rows", f"No row of `new_data` has every value that is needed: {reasons}.")
    subset = None if keep is None else np.flatnonzero(keep)
    if table.n_rows > 1 or np.fmin.reduce(table.numbers, axis=None) <= UNMISTAKABLE:
        warnings += audit.check_codes(table, used, subset)

    chosen = slice(None) if subset is None else subset
    id_column = None if roles.id is None else find(roles.id)
    if id_column is None:
        id_column = ids.recognise(table, used)
    group = find(roles.group) if isinstance(roles.group, str) else None
    if group is None and roles.group is not False:
        group = id_column
    return Selection(
        roles=roles,
        features=Columns(features, blocks[0][chosen]),
        targets=Columns(targets, blocks[2][chosen]),
        confounds=Columns(confounds, blocks[1][chosen]),
        extras=Columns(_NOTHING, np.empty((rows.used, 0))),
        positions=np.arange(table.n_rows) if subset is None else subset,
        ids=None if id_column is None else ids.identity(table, id_column).typed[chosen],
        groups=None if group is None else ids.identity(table, group).groups[chosen],
        rows=rows,
        warnings=warnings,
    )


def _find(table: Table, layout: Layout, role: str, *, required: bool) -> list[int | None]:
    columns = index(table).find_each(layout.names)
    if required and None in columns:
        absent = [name for name, c in zip(layout.names, columns, strict=True) if c is None]
        present = set(columns)
        spare = Index([name for c, name in enumerate(table.names) if c not in present])
        raise Invalid(
            f"missing_{role}",
            f"`new_data` lacks the {role}{'s' if len(absent) > 1 else ''} {listed(absent, 20)}."
            f"{spare.suggestion(absent[0])}{sheet_hint(table)}",
        )
    return columns


def _shared_column(
    table: Table, layouts: tuple[Layout, ...], columns: list[list[int | None]]
) -> Invalid:
    """The model has both `T` and `t`, and the cohort only one of them."""
    names: dict[int | None, list[str]] = {}
    for layout, found in zip(layouts, columns, strict=True):
        for name, column in zip(layout.names, found, strict=True):
            names.setdefault(column, []).append(name)
    both = next(each for column, each in names.items() if column is not None and len(each) > 1)
    return Invalid("missing_feature", f"`new_data` needs a column for each of {listed(both)}.")


def _values(table: Table, layout: Layout, columns: list[int | None]) -> Floats:
    if not (table.first_word or layout.categories or None in columns):
        return gather(table, cast(list[int], columns), None, own=False)
    special = [
        (place, column)
        for place, column in enumerate(columns)
        if column is None or column in table.first_word or layout.names[place] in layout.categories
    ]
    values = gather(table, [column or 0 for column in columns], None, own=bool(special))
    for place, column in special:
        labels = layout.categories.get(layout.names[place])
        if column is None:
            values[:, place] = np.nan
        elif labels is not None:
            values[:, place] = _codes(table, column, labels)
        elif table.types[column] == "date":
            values[:, place] = days(table, column)
        elif {label.lower() for label in table.texts[column].labels} <= {"true", "false"}:
            values[:, place] = _codes(table, column, ["0", "1"])
        else:
            raise audit.stray_word(table, column, table.first_word[column], "`new_data`")
    return values


def _codes(table: Table, column: int, labels: list[str]) -> Floats:
    """Each row's place among the model's labels."""
    text, known = table.text(column), LabelIndex(labels)
    codes = []
    for label in text.labels:
        code = known.find(label)
        if code is None:
            truth = {"true": "1", "false": "0", "1": "true", "0": "false"}.get(label.lower())
            code = known.find(truth) if truth and len(labels) == 2 else None
        if code is None:
            codes.append(np.nan if label in NOT_A_NUMBER else _UNSEEN)
        else:
            codes.append(code)
    return text.spread(codes, np.nan, float)


def _unseen(table: Table, column: int, unseen: Mask, labels: list[str]) -> str:
    found = listed(table.text(column).take(unseen).labels)
    return (
        f"In `new_data`, {quoted(table.names[column])} has {found}, which the model has not seen. "
        f"It knows {listed(labels, 20)}."
    )
