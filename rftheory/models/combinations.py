"""The one table of the combinations that have no theory, with the reason for each."""

from collections.abc import Collection
from typing import NamedTuple

from rftheory.core.parameters import ANOVA, STATE, STEPS
from rftheory.core.spelling import argument


class Kind(NamedTuple):
    """One kind of a part of the engine, or of question. The `names` ask for it."""

    part: str
    words: str
    names: tuple[str, ...] = ()


KINDS = {
    "gaussian": Kind("source", "the limit of Gaussian inputs"),
    "spectrum": Kind("source", "a given spectrum"),
    "shifted": Kind("source", "shifted test inputs"),
    "data": Kind("source", "a data set's spectrum"),
    "depth": Kind("source", "further layers", ("depth",)),
    "shared_layers": Kind("budget", "shared layers", ("shared_layers",)),
    "shared_features": Kind("budget", "shared features", ("shared_features",)),
    "mixture": Kind("budget", "a mixture"),
    "subsample": Kind("rows", "a subsample", ("subsample",)),
    "bootstrap": Kind("rows", "the bootstrap", ("bootstrap",)),
    "split_data": Kind("rows", "a partition of the rows", ("split_data",)),
    "time": Kind("readout", "gradient flow", ("time",)),
    "training": Kind("readout", "SGD", ("training", *STEPS)),
    "loss": Kind("readout", "a classifier's loss", ("loss",)),
    "terms": Kind("question", "the four terms", ("samp", "init", "noise", "total", "train")),
    "anova": Kind("question", "the symmetric decomposition", tuple(part.name for part in ANOVA)),
    "state": Kind("question", "df, df₂ and the disagreement", STATE[1:]),
    "kappa": Kind("question", "the effective ridge κ", STATE[:1]),
    "classes": Kind("question", "the error on a data set's classes", ("error",)),
}
KIND_OF = {name: key for key, kind in KINDS.items() for name in kind.names}

_SHARED = ("shared_features", "shared_layers")
_DESIGNS = (*_SHARED, "subsample", "bootstrap", "split_data")
NO_THEORY: tuple[tuple[str, tuple[str, ...], str], ...] = (
    ("training", ("gaussian",), "A rate and a batch need a finite D, as in Spectrum.gaussian."),
    ("training", ("time",), "Each says how the readout is trained, so give only one."),
    ("training", ("mixture",), "The noise of batches is derived for equal members. Use a time."),
    ("training", ("anova",), "The batches are a further source of variance. Use risk, or a time."),
    (
        "training", ("bootstrap",),
        "The stable rate depends on how often one row can be drawn, which has no bound in the "
        "limit. Use a time, or a subsample.",
    ),
    (
        "training", ("kappa",),
        "Steps can overshoot, and then no ridge learns as much. Ask a map for df, df2 and "
        "disagreement, or use a time.",
    ),
    (
        "data", ("depth", "shared_layers"),
        "The chain of layers needs inputs of many dimensions and nearly equal norms. Measure it "
        "with validation.simulate_ridge, which takes depth on any data set.",
    ),
    (
        "shared_features", ("depth", "shared_layers"),
        "At depth, members have whole layers in common. Use shared_layers.",
    ),
    (
        "split_data", ("subsample", "bootstrap"),
        "Each says how a member gets its rows, so choose one of them.",
    ),
    ("loss", ("time", "training"), "Classifiers are fitted to convergence."),
    (
        "loss", (*_DESIGNS, "mixture"),
        "The equations are for equal classifiers with all the rows and features of their own.",
    ),
    (
        "loss", ("terms", "anova"),
        "A rate of errors is not a sum of variances. Use classification or advantage.",
    ),
    (
        "loss", ("state", "kappa"),
        "They describe a regression. A classifier's map has reach and own_variance in their place.",
    ),
    (
        "loss", ("shifted",),
        "The equations give a classifier's margins on inputs like its training ones.",
    ),
    (
        "loss", ("data",),
        "The labels must be the signs of a Gaussian target. For a data set's own classes, use "
        "classification_error.",
    ),
    (
        "mixture", _SHARED,
        "Its members have features of their own. For other overlaps, derive an Ensemble.",
    ),
    (
        "classes", ("depth", "time", "training", "loss", "mixture", *_DESIGNS),
        "It is read from ridge fits of equal members to all the rows.",
    ),
    (
        "classes", ("gaussian", "spectrum", "shifted"),
        "Only a spectrum from from_data or from_kernel knows the classes. Use classification.",
    ),
)  # fmt: skip
REASONS = {(one, other): reason for one, others, reason in NO_THEORY for other in others}
# These may both be axes of a map, so only a cell that has both is refused.
_BY_CELL = {("split_data", "subsample"), ("split_data", "bootstrap")}


def refusal(kinds: Collection[str], but_by_cell: bool = False) -> str | None:
    """Why these kinds have no theory together, if they have none."""
    for pair, reason in REASONS.items():
        if pair[0] in kinds and pair[1] in kinds and not (but_by_cell and pair in _BY_CELL):
            first, second = map(_described, pair)
            return f"there is no theory of {first} with {second}. {reason}"
    return None


def check(kinds: Collection[str], but_by_cell: bool = False) -> None:
    if message := refusal(kinds, but_by_cell):
        raise ValueError(message)


def _described(key: str) -> str:
    kind = KINDS[key]
    is_keyword = kind.part != "question" and key in kind.names and key != "training"
    return f"{kind.words} ({argument(key).rstrip('=')})" if is_keyword else kind.words
