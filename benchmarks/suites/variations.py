"""The families at other sizes, discounts and seeds with their states shuffled, and two further ones."""

from functools import partial

from benchmarks import families
from benchmarks.suites.discounted import compare

CHANGES = {
    "garnet": {"n": 40_000, "actions": 16, "k": 6, "discount": 0.95, "seed": 3},
    "dense": {"n": 700, "actions": 15, "discount": 0.99, "seed": 3},
    "maze": {"side": 170, "discount": 0.995, "seed": 3},
    "tandem": {"cap": 130, "discount": 0.9995},
    "inventory": {"cap": 700, "max_order": 200, "mean": 14, "discount": 0.98},
    "savings": {"assets": 300, "incomes": 11, "discount": 0.96},
    "replacement": {"n": 90_000, "discount": 0.999},
    "epidemic": {"n": 3500, "discount": 0.995},
}


def run() -> None:
    makers = {name: partial(_varied, name) for name in CHANGES}
    compare("Other parameters with shuffled states, and two new families: seconds", makers | families.UNTUNED)
    hasty = {name: partial(make, discount=0.9) for name, make in families.FAMILIES.items()}
    compare("The eight families at a discount of 0.9: seconds", hasty)


def _varied(name: str) -> families.Model:
    return families.shuffled(families.FAMILIES[name](**CHANGES[name]), seed=1)
