"""The one place where a call's arguments choose among the built-in models."""

from collections.abc import Collection, Mapping
from typing import Any

from rftheory.core import checks
from rftheory.core.parameters import PARAMETERS
from rftheory.core.spelling import argument
from rftheory.core.training import SGD
from rftheory.models import combinations
from rftheory.models.combinations import KIND_OF, KINDS
from rftheory.models.members import Members
from rftheory.models.readouts import MarginLoss, common_name
from rftheory.models.sources import Source
from rftheory.models.steps import Steps
from rftheory.models.theory import EQUAL, RIDGE, Theory, theory

READOUTS = {readout.kind: readout for readout in (MarginLoss(), Steps())}
"""Those that have parameters of their own. A time is an optional parameter of ridge regression."""
OPTIONAL = frozenset(
    {"flip", *(n for kind in KINDS.values() if kind.part != "question" for n in kind.names)}
)
"""The arguments that some models lack."""


def select(
    source: Source, values: Mapping[str, Any], kinds: Collection[str] = (), members: Members = EQUAL
) -> tuple[Theory, dict[str, Any]]:
    """The model that these arguments and `kinds` ask for, and the arguments as it takes them."""
    given = dict(values)
    if (training := given.pop("training", None)) is not None:
        if not isinstance(training, SGD):
            raise ValueError(f"training must be a rftheory.SGD; got {training!r:.60}")
        given |= training.arguments()
    optional = [name for name in given if common_name(name) in OPTIONAL]
    asking = [common_name(name) for name in optional if not is_neutral(name, given[name])]
    asked = {source.kind, members.kind, *kinds, *(KIND_OF[n] for n in asking if n in KIND_OF)}
    combinations.check(asked, but_by_cell=True)
    if "flip" in asking and "loss" not in asked:
        raise ValueError(f"flip is for classifiers; also give {argument('loss', 'logistic')}")
    model = theory(
        source, next((READOUTS[key] for key in READOUTS if key in asked), RIDGE), members
    )
    for name in optional:
        if not (common_name(name) in asking or name in (*model.parameters, *model.choices)):
            del given[name]
    return model, given


def is_neutral(name: str, value: Any) -> bool:
    if value is None or isinstance(value, str) or checks.is_traced(value):
        return value is None and name not in PARAMETERS
    entry = PARAMETERS.get(common_name(name))
    return entry is not None and checks.as_array(name, value).tolist() == entry.default
