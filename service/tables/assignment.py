"""The columns that a recipe's roles name, with the defaults for those that it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from service.errors import Invalid
from service.schemas.tables import Roles
from service.tables import ids
from service.tables.lookup import find_column, find_columns
from service.tables.names import hint
from service.tables.table import Table
from service.tables.wording import quoted

_NEVER_BY_DEFAULT = {"id": "an ID or row number", "date": "a date", "text": "free text"}


@dataclass
class Assignment:
    targets: list[int]
    features: list[int]
    named: set[int]
    """The features that were asked for by their exact names."""
    confounds: list[int]
    extras: list[int]
    categorical: set[int]
    id: int | None
    group: int | None
    """Only as given: the default depends on the rows that are used."""
    rival: int | None
    """Another ID, which would group the rows differently."""
    left_out: dict[str, list[int]] = field(default_factory=dict)
    """Columns that are not features after all, by reason."""

    def leave_out(self, columns: Sequence[int], reason: str) -> None:
        if columns:
            self.left_out.setdefault(reason, []).extend(columns)
            gone = set(columns)
            self.features = [column for column in self.features if column not in gone]


def assign(table: Table, roles: Roles, extras: Sequence[str]) -> Assignment:
    if not roles.target:
        raise Invalid("missing_target", "`target` is required: name the column to predict.")
    targets = _all(table, roles.target, "target")
    named_confounds, matched_confounds = find_columns(table, roles.confounds, "confounds")
    confounds = named_confounds + [each for each in matched_confounds if each not in targets]
    named, matched = find_columns(table, roles.features, "features")
    _check_apart(table, targets, "target", confounds, "confounds")
    _check_apart(table, targets, "target", named, "features")
    _check_apart(table, confounds, "confounds", named, "features")
    extra = [find_column(table, name, "the analysis") for name in dict.fromkeys(extras)]
    categorical = set(_all(table, roles.categorical, "categorical"))
    group = find_column(table, roles.group, "group") if isinstance(roles.group, str) else None

    # A site that is a confound or a feature has its role. A subject stays the ID whatever else.
    modelled = {*confounds, *named, *categorical}
    taken = {c for c in ids.candidates(table) if c in modelled and hint(table.names[c]) != "id"}
    taken.update(targets)
    given_id = None if roles.id is None else find_column(table, roles.id, "id")
    id_column = ids.recognise(table, taken) if given_id is None else given_id
    rival = None
    if id_column is not None and roles.group is None:
        rival = ids.rival(table, id_column, taken | modelled)
        if rival is not None and given_id is None:
            raise ids.ambiguous_id(table, id_column, rival)

    excluded, excluded_by_glob = find_columns(table, roles.exclude, "exclude")
    busy = {*targets, *confounds, *extra, *excluded, *excluded_by_glob, given_id, group}
    offered = range(len(table.names)) if roles.features is None else matched
    chosen = set(named).difference(excluded)
    features = sorted(chosen.union(set(offered).difference(busy)))
    found = Assignment(
        targets, features, chosen, confounds, extra, categorical, id_column, group, rival
    )
    special = [c for c in features if table.types[c] in _NEVER_BY_DEFAULT and c not in chosen]
    for kind, reason in _NEVER_BY_DEFAULT.items():
        asked = categorical - {id_column}
        found.leave_out([c for c in special if table.types[c] == kind and c not in asked], reason)
    categorical.update(c for c in table.first_word if table.types[c] not in ("number", "date"))
    return found


def _all(table: Table, patterns: Sequence[str] | None, role: str) -> list[int]:
    named, matched = find_columns(table, patterns, role)
    return named + matched


def _check_apart(
    table: Table, first: list[int], first_role: str, second: list[int], second_role: str
) -> None:
    if both := set(first).intersection(second):
        raise Invalid(
            "conflicting_roles",
            f"{quoted(table.names[min(both)])} is in both `{first_role}` and `{second_role}`. "
            "Give it one role.",
        )
