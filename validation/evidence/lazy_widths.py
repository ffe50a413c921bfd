"""How the error of one lazy network with three hidden layers approaches its limit.

python -m validation.evidence.lazy_widths
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

import rftheory as rf
from rftheory import validation
from rftheory.validation.judging.abc_limit import LimitJudge

LABEL = "NTK, L = 3"


def show(name, result):
    own, limit = result.sel(parametrization=LABEL), LimitJudge(result).theories[LABEL].risk()
    for width in result.width.values:
        for k in result.k.values[::-1]:
            cell = own.sel(width=width, k=k)
            gaps = ((cell.member_bias + cell.member_variance) / limit.total - 1).values
            print(
                f"{name}, width {int(cell.member_width):>4}: the error is off by "
                f"{gaps.mean():+.1%} ± {2 * gaps.std(ddof=1) / np.sqrt(gaps.size):.1%}, the bias "
                f"by {float(cell.member_bias.mean() / limit.bias) - 1:+.1%} and the variance by "
                f"{float(cell.member_variance.mean() / limit.init) - 1:+.1%}",
                flush=True,
            )


def run(**changes):
    deep = {"parametrizations": {LABEL: rf.Parametrization.named("ntk", 3)}}
    return validation.load_study("abc-limit", **deep, gains={LABEL: 2**0.5}, **changes).run()


if __name__ == "__main__":
    recorded = validation.load_result(Path(__file__).parents[1] / "results" / "abc-limit.nc")
    show("ten outputs", recorded.sel(parametrization=[LABEL]))
    show("ten outputs", run(widths=[2048], members=2, trials=3))
    digits = rf.load_data("digits")
    first = replace(digits, y=digits.y[:, :1], y_test=digits.y_test[:, :1], classes=())
    show("one output", run(data=first, widths=[256], members=4, trials=16))
