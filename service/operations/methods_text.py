"""A report's methods as a paragraph for a paper, with the real counts and settings."""

from service.operations.fitted import versions
from service.operations.folds import Folds
from service.operations.learners import tuning_of
from service.operations.study import Study
from service.schemas import kinds
from service.schemas.requests import ReportsRequest
from service.stats.kinds.leave_out import has_closed_form, is_averaged
from service.tables.wording import counted, listed

KIND_NAMES = {
    "ols": "least squares",
    "ridge": "ridge regression",
    "lasso": "the lasso",
    "elastic_net": "the elastic net",
    "logistic": "penalised logistic regression",
    "linear_svm": "a linear support vector machine",
    "bayesian_linear": "Bayesian linear regression",
    "gaussian_process": "Gaussian process regression",
}
_WORKS = {
    "Bishop 2006": "Bishop CM (2006). Pattern Recognition and Machine Learning. Springer.",
    "Haufe et al. 2014": "Haufe S, Meinecke F, Görgen K, Dähne S, Haynes J-D, Blankertz B, "
    "Bießmann F (2014). On the interpretation of weight vectors of linear models in multivariate "
    "neuroimaging. NeuroImage 87, 96-110.",
    "Nadeau and Bengio 2003": "Nadeau C, Bengio Y (2003). Inference for the generalization error. "
    "Machine Learning 52, 239-281.",
    "Rasmussen and Williams 2006": "Rasmussen CE, Williams CKI (2006). Gaussian Processes for "
    "Machine Learning. MIT Press.",
    "Spisak 2022": "Spisak T (2022). Statistical quantification of confounding bias in machine "
    "learning models. GigaScience 11, giac082.",
    "Titsias 2009": "Titsias M (2009). Variational learning of inducing variables in sparse "
    "Gaussian processes. Proceedings of Machine Learning Research 5, 567-574.",
}


def write(
    study: Study, request: ReportsRequest, folds: Folds, given_rest: str, metric: str, halved: bool
) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    without = {
        "drop_column": "the model was refitted without it",
        "conditional": "the part of it that the other features do not explain was permuted",
    }
    sentences = [
        *_data(study),
        _model(study),
        *_validation(study, request, folds),
        "Activation patterns were computed as the covariance of each standardised feature with "
        "the model's output, divided by that output's variance (Haufe et al. 2014).",
        f"Stability was measured by refitting on {request.repeats:,} random pairs of disjoint "
        "halves. A direction was assigned only where the model beat its baseline and at least "
        f"{50 * (1 + study.level):g}% of refits had the full fit's sign."
        if halved
        else "The rows were too few to measure stability.",
        f"A feature's importance was the out-of-fold change in "
        f"{'log loss' if metric == 'log_loss' else 'mean absolute error'} when it was permuted, "
        f"when {without[given_rest]}, and when it was the only feature.",
        f"Intervals are at the {100 * study.level:g}% level.",
        f"The analysis used Clearfit {versions()['clearfit']} with seed {study.seed}.",
    ]
    text = " ".join(sentences)
    return text, [work for key, work in _WORKS.items() if key in text]


def _data(study: Study) -> list[str]:
    training, encoding = study.training, study.encoding
    rows, sample = training.selection.rows, training.sample
    text = (
        f"We predicted {listed(encoding.targets.names, 5, quote=False)} from "
        f"{counted(len(encoding.features.names), 'feature')} in {counted(rows.used, 'row')}"
    )
    if rows.dropped:
        reasons = "; ".join(f"{each.count:,} {each.reason}" for each in rows.dropped)
        text += (
            f" ({rows.given - rows.used:,} of {rows.given:,} left out: {reasons.replace('`', '')})"
        )
    found = [text + "."]
    if sample.groups is not None:
        by = training.recipe.get("group")
        groups = f"groups by {by}" if by else "distinct records"
        found.append(
            f"The rows formed {sample.unit_count:,} {groups}, each kept whole in every split."
        )
    steps = []
    if training.recipe["missing"] == "impute":
        steps.append("missing values were replaced by the mean")
    if encoding.confounds.names:
        names = listed(encoding.confounds.names, quote=False)
        steps.append(f"the features were adjusted for {names} by linear regression")
    coded = ", with categories as indicator columns" if encoding.features.categories else ""
    first = f"{', '.join(steps)}, and " if steps else ""
    return [*found, f"Within each fit, {first}features were standardised{coded}."]


def _model(study: Study) -> str:
    kind, model = study.training.kind, study.model
    text = f"The model was {KIND_NAMES[kind.kind]}"
    if isinstance(kind, kinds.ElasticNet):
        text += f" (L1 ratio {kind.l1_ratio:g})"
    if isinstance(kind, kinds.Ridge | kinds.Tuned):
        assert model.penalty is not None
        penalties = listed([f"{each:.4g}" for each in dict.fromkeys(model.penalty)], 3, quote=False)
        if isinstance(kind.penalty, int | float):
            return f"{text}, with a fixed penalty of {penalties}."
        return f"{text}, with its penalty ({penalties} in the full fit) chosen by {_tuning(study)}."
    if isinstance(kind, kinds.BayesianLinear):
        if kind.inference == "empirical_bayes":
            text += ", with the noise and weight precisions set by empirical Bayes (Bishop 2006)"
        else:
            text += (
                ", with the noise and the penalty integrated out under a uniform prior on the "
                "share of variance explained"
            )
    if isinstance(kind, kinds.GaussianProcess):
        text += (
            f" (kernel: {kind.kernel.type.replace('_', ' ')}), with its free parameters set by "
            "maximising the marginal likelihood (Rasmussen and Williams 2006)"
        )
        if points := model.processes[0].inducing_points:
            text += f", approximated on {points:,} inducing points (Titsias 2009)"
    return text + (", fitted to group means." if model.repeats == "group_means" else ".")


def _tuning(study: Study) -> str:
    training = study.training
    sample, cv = training.sample, tuning_of(training.kind)
    if cv is None and training.kind.kind == "ridge" and has_closed_form(sample):
        if is_averaged(sample, sample.x.shape[1]):
            return "generalised cross-validation"
        cv = kinds.CrossValidation(scheme="leave_one_out")
    cv = cv or kinds.CrossValidation()
    return _scheme(study, cv.scheme, min(cv.folds or 5, sample.unit_count), cv.times)


def _scheme(study: Study, scheme: str, folds: int, repeats: int) -> str:
    sample = study.training.sample
    if scheme.startswith("leave_one"):
        return f"leave-one-{'' if sample.groups is None else 'group-'}out cross-validation"
    if scheme == "forward":
        return f"{counted(folds, 'forward split')} in time"
    stratified = "stratified " if sample.classes or scheme == "stratified" else ""
    return f"{stratified}{folds}-fold cross-validation" + f", repeated {repeats} times" * (
        repeats > 1
    )


def _validation(study: Study, request: ReportsRequest, folds: Folds) -> list[str]:
    plan = folds.plan
    scheme = _scheme(study, plan.scheme, len(folds.splits) // plan.repeats, plan.repeats)
    baseline = "class shares" if study.encoding.classes else "mean"
    found = [
        f"Performance was estimated by {scheme}, with all preparation and tuning repeated inside "
        f"each fold, against a baseline that predicts the training {baseline}; its intervals "
        "allow for the folds' shared training rows (Nadeau and Bengio 2003)."
    ]
    if request.permutations:
        found.append(
            f"P-values came from {counted(request.permutations, 'permutation')} of the target; for "
            "features' correlations they were corrected by the maximum over all features."
        )
    if request.test_confounds:
        found.append("Confounding was assessed with the partial confounder test (Spisak 2022).")
    return found
