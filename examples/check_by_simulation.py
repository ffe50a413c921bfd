"""Check the theory for another activation by simulation, and see it reject a wrong theory."""

import rftheory as rf
from rftheory import validation

result = validation.simulate_ridge(
    input_dim=80,
    samples=160,
    widths=[16, 80, 160, 320, 960],
    ridge=1e-3,
    activation="tanh",
    trials=20,
)
verdict = validation.compare(result)
print(verdict)
validation.plot_simulation(result).figure.savefig("tanh.png")


def twice_the_ridge(ridge, **others):
    return rf.risk(ridge=2 * ridge, **others)


wrong = validation.compare(result, twice_the_ridge)
print("\nwith λ doubled:", wrong.outcome)
assert verdict.passed and not wrong.passed
