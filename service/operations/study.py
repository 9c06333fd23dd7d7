"""One analysis in progress: its model, stored or fitted now, its tables and its warnings."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from service.errors import Invalid
from service.operations import cohort, fitted
from service.operations.cohort import Cohort, Unseen
from service.operations.encoding import Encoding
from service.operations.fitted import IMPORTED, Fitted
from service.operations.training import Training, prepare
from service.operations.workspace import Workspace
from service.schemas.base import Notice, Rows
from service.schemas.kinds import CrossValidation, Kind
from service.schemas.requests import Analysis, Recipe
from service.schemas.results import Answer
from service.schemas.tables import ReadOptions
from service.stats.arrays import Bools, Floats, Progress
from service.stats.lazy import lazy
from service.stats.learner import Fit
from service.stats.model import Model
from service.stats.scaler import standardise
from service.stats.spectrum import decomposition_seconds
from service.stats.support import Support, support
from service.tables.select import select_cohort
from service.tables.table import Table
from service.tables.wording import quoted

Built = TypeVar("Built", bound=Answer)

_READING = set(ReadOptions.model_fields)
_FREE = {"id", "group", "seed"}
"""The recipe fields that an analysis of a stored model may change."""
_FIXED = set(Recipe.model_fields) - _READING - _FREE


class Study:
    def __init__(
        self,
        request: Analysis,
        workspace: Workspace,
        extras: Sequence[str] = (),
        cv: CrossValidation | None = None,
        kinds: Sequence[Kind] = (),
    ) -> None:
        """`extras` are further columns that the analysis needs; `kinds` replace the recipe's."""
        self.request, self.workspace, self.level = request, workspace, request.level
        self._needs = extras, cv, kinds
        self.warnings: list[Notice] = []
        self.rows: Rows | None = None
        """Of `new_data`, once that is used."""
        self._record = self._stored = None
        if request.model_id is not None:
            self._record, self._stored = workspace.model(request.model_id, fitted.load)
            self._check_unchanged(self._stored)
        self.seed = request.seed
        if self._stored is not None and "seed" not in request.model_fields_set:
            self.seed = self._stored.request.seed

    @lazy
    def _table(self) -> Table | None:
        if self._record is not None:
            return self.workspace.model_table(self._record)
        return training_table(self.request, self.workspace)

    @property
    def has_training(self) -> bool:
        return self._table is not None

    @lazy
    def training(self) -> Training:
        if self._table is None:
            raise Invalid(
                "needs_refit",
                "This analysis refits the model, and an imported model has no rows to refit on. "
                "Send `data` and a recipe in place of `model_id`. An imported model serves weights "
                "and, with `new_data`, predictions, patterns, permutation importances, "
                "contributions and effects.",
            )
        recipe: Recipe = self.request
        if self._stored is not None:  # with new data, `id` names a column of that table
            recipe = self._changed(["group"] if self.has_new_data else ["group", "id"])
        found = prepare(recipe, self._table, *self._needs)
        if found.is_small:
            self.workspace.keep_one_thread()
        if self._stored is not None and found.encoding != self._stored.encoding:
            raise Invalid(
                "model_changed",
                "The columns that this analysis needs leave other features or labels than the "
                "stored model has. Send its recipe in place of `model_id`.",
            )
        return found

    @property
    def kind(self) -> str:
        """This and `encoding` are known before anything is fitted."""
        return self.training.kind.kind if self._stored is None else self._stored.kind

    @property
    def encoding(self) -> Encoding:
        return (self._stored or self.training).encoding

    @lazy
    def _kept(self) -> Fitted | None:
        """The stored model, unless other groups call for other tuning and intervals."""
        stored, request = self._stored, self.request
        if stored is None or not (request.group or request.id) or not self.has_training:
            return stored
        if (group := self.training.recipe.get("group")) in (None, False, stored.request.group):
            return stored
        self.warn(
            "refitted", f"The stored recipe was fitted afresh, with {quoted(group)} as its group."
        )
        return None

    @lazy
    def fit(self) -> Fit:
        if self._kept is not None:
            return Fit(self._kept.model)
        self.workspace.reserve(self.training.full_seconds())
        self.workspace.progress(0, 1, "fitting")
        return self.training.learner.fit(self.training.sample)

    @lazy
    def fitted(self) -> Fitted:
        return self._kept or fitted.complete(self.training, self.fit)

    @lazy
    def model(self) -> Model:
        """Imported weights know no SDs, so they take those of the new rows."""
        if self.fitted.kind == IMPORTED and self.has_new_data and len(self.cohort.sample) > 1:
            return self.fitted.model.on_scale(standardise(self.cohort.sample)[0])
        return self.fitted.model

    @lazy
    def training_z(self) -> Floats:
        return self.fit.standardised(self.training.sample)

    @lazy
    def support(self) -> Support | None:
        if self._kept is not None:
            return self._kept.support
        return support(self.training_z, self.training.sample)

    @property
    def has_new_data(self) -> bool:
        return self.request.new_data is not None or "new_data" in self.workspace.uploads

    def refuse_new_data(self, instead: str) -> None:
        if self.has_new_data:
            raise Invalid("unused_new_data", f"This analysis has no use for `new_data`. {instead}")

    @lazy
    def cohort(self) -> Cohort:
        """The rows of `new_data`, or else those that were fitted."""
        return self.read_cohort(need_targets=False)

    def read_cohort(self, need_targets: bool) -> Cohort:
        if not self.has_new_data:
            if not self.has_training:
                raise Invalid("missing_new_data", "An imported model has no rows: send `new_data`.")
            return Cohort(self.training.selection, self.training.sample)
        request, found = self.request, self.fitted
        options: ReadOptions = request
        if inherits := request.missing_values is None and found.missing_values is not None:
            options = request.model_copy(update={"missing_values": found.missing_values})
        table = self.workspace.table("new_data", request.new_data, options)
        assert table is not None
        roles = found.request if self._stored is None else self._changed(["group", "id"])
        layouts = found.encoding.features, found.encoding.targets, found.encoding.confounds
        selection = select_cohort(table, roles, *layouts, need_targets=need_targets)
        self.rows = selection.rows
        self.warnings += [
            n for n in selection.warnings if not (inherits and n.code == "unused_missing_values")
        ]
        self.cohort = Cohort.of(selection, found.encoding)
        return self.cohort

    @lazy
    def z(self) -> Floats:
        """The cohort's standardised rows."""
        if not self.has_new_data and self.has_training:
            return self.training_z
        with np.errstate(all="ignore"):
            z = self.fitted.model.scaler(self.cohort.sample)
        cohort.check_range(z, self.cohort.sample.y, self.fitted.encoding)
        return z if self.model is self.fitted.model else self.model.scaler(self.cohort.sample)

    @lazy
    def unseen(self) -> Unseen:
        """Reading it also accounts for those rows in the result."""
        group = self.request.group
        lifted = (self.fitted.recipe.get("group") if group is None else group) is False
        checked = self.has_training and not lifted
        found = cohort.unseen(self.cohort, self.training if checked else None)
        self.rows = found.rows
        self.warnings += found.warnings
        return found

    def extrapolation(self, every_row: bool = False) -> Bools | None:
        """Warns where the new rows are unlike the fitted ones, for which some of them suffice."""
        if self.support is None:
            return None
        groups, encoding = self.cohort.sample.groups, self.fitted.encoding
        flags, warnings = cohort.unlike(self.support, self.z, groups, encoding, every_row)
        self.warnings += warnings if self.has_new_data else []
        return flags

    def rng(self) -> Generator:
        """A fresh one, so that an analysis draws the same alone as within a report."""
        return np.random.default_rng(self.seed)

    def watch(self, stage: str) -> Progress:
        return lambda done, total: self.workspace.progress(done, total, stage)

    def warn(self, code: str, message: str) -> None:
        self.warnings.append(Notice(code=code, message=message))

    def distinct(self, earlier: list[Notice]) -> list[Notice]:
        """Those warnings and the analysis's own, each once."""
        return list({(each.code, each.message): each for each in earlier + self.warnings}.values())

    def recipe(self, base: dict[str, Any], resolved: dict[str, Any]) -> dict[str, Any]:
        request = self.request
        skipped = {"new_data", *(Recipe.model_fields if self._stored is None else _FIXED)}
        own = request.model_dump(mode="json", exclude=skipped, exclude_none=True)
        if self._stored is not None:  # how the fitted table was read says nothing of a new one
            base = {key: value for key, value in base.items() if key not in _READING}
        if isinstance(request.new_data, str):
            own["new_data"] = request.new_data
        return base | own | {"seed": self.seed} | resolved

    def answer(
        self,
        result: type[Built],
        resolved: dict[str, Any] | None = None,
        withheld: str = "",
        **fields: Any,
    ) -> Built:
        """`resolved` are the analysis's own defaults; `withheld` is a warning that it replaces."""
        found = self.fitted
        rows = self.training.selection.rows if "training" in vars(self) else found.rows
        build: Callable[..., Built] = result.model_construct  # type: ignore[assignment]
        return build(
            recipe=self.recipe(found.recipe, resolved or {}),
            kind=found.kind,
            rows=self.rows or rows,
            training_rows=None if self.rows is None else rows,
            warnings=self.distinct([each for each in found.warnings if each.code != withheld]),
            **fields,
        )

    def _changed(self, keys: list[str]) -> Recipe:
        """The stored recipe, with those fields from the request."""
        assert self._stored is not None
        changes = {key: value for key in keys if (value := getattr(self.request, key)) is not None}
        return self._stored.request.model_copy(update=changes) if changes else self._stored.request

    def _check_unchanged(self, stored: Fitted) -> None:
        """A result's recipe repeats the model's own fields, and may be sent again."""
        request = self.request
        changed = [
            key
            for key in sorted(_FIXED & request.model_fields_set)
            if getattr(request, key) not in (None, getattr(stored.request, key))
        ]
        if "data" in self.workspace.uploads or "data" in changed:
            detail = "Send `model_id` or `data`, not both. A table to apply it to is `new_data`."
            raise Invalid("model_and_recipe", detail)
        if changed:
            raise Invalid(
                "model_and_recipe",
                f"A stored model's `{changed[0]}` cannot change. Leave it out, or send `data` and "
                "a recipe in place of `model_id`.",
            )


def training_table(recipe: Recipe, workspace: Workspace) -> Table:
    """A fit on all of a large dataset moves to a worker before the dataset is opened."""
    if recipe.features is None and (shape := workspace.shape(recipe.data)):
        workspace.reserve(min(decomposition_seconds(*shape), 1.0))
    if (table := workspace.table("data", recipe.data, recipe)) is None:
        instead = ", or the `model_id` of a stored model" if isinstance(recipe, Analysis) else ""
        raise Invalid("missing_data", f"Send `data`, the table to fit on, and `target`{instead}.")
    return table
