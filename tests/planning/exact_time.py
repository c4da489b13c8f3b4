"""Small random timed models, and their solutions in rational arithmetic, from the equations of their decision times."""

from decimal import Context, Decimal
from fractions import Fraction

import numpy as np

import markova
from tests.planning.exact import END, LEAK, Exact, random_rows

FORMS = ("duration", "rate")


def timed_rows(seed, form, spread=1):
    """Steps of 1 to 5 units of time, or rates up to `spread` apart, some pairs of which stay for ever."""
    rng, rows, drawn = np.random.default_rng(seed), random_rows(seed, most_states=3), {}
    for row in rows:
        row["wear"] = float(rng.integers(3))
        if form == "duration":
            row["duration"] = int(rng.integers(1, 6))
            continue
        fresh = rng.random() > 0.15, float(rng.choice([-2, -1, 0, 0, 1])), float(rng.integers(2))
        moves, row["reward_rate"], row["load"] = drawn.setdefault((row["state"], row["action"]), fresh)
        row["rate"] = float(row.pop("probability") * moves * rng.choice([0.3, 0.3 * spread]))
        row["event_reward"] = row.pop("reward")
    return rows


def solved(system):
    """The solution of linear equations, given as rows that end in their right-hand side."""
    for i in range(len(system)):
        for other in range(len(system)):
            factor = system[other][i] / system[i][i] * (other != i)
            system[other] = [a - factor * b for a, b in zip(system[other], system[i], strict=True)]
    return [row[-1] / row[i] for i, row in enumerate(system)]


class ExactTimed(Exact):
    """`amount` is None for the reward, or the name of a measure."""

    def __init__(self, rows, terminal_value=0, **fields):
        self.outcomes, self.terminal_value, self.amount = {}, terminal_value, None
        for row in rows:
            self.outcomes.setdefault(row["state"], {}).setdefault(row["action"], []).append(row)
        self.states = list(self.outcomes)
        fields |= {"terminal_values": {END: terminal_value}} if any(row["next_state"] == END for row in rows) else {}
        fields |= {"normalize": True} if "duration" in rows[0] else {"measure_rates": ["load"]}
        self.model = markova.from_table(rows, measures=["wear"], **fields)

    def step(self, state, action, discount):
        """A pair's expected discounted amount, and its discounted chance to go on to each state."""
        rows, discount, name = self.outcomes[state][action], Fraction(discount), self.amount
        if "duration" in rows[0]:
            chances = [Fraction(row["probability"], sum(row["probability"] for row in rows)) for row in rows]
            onward = [chance * discount ** row["duration"] for chance, row in zip(chances, rows, strict=True)]
            amount = np.dot(chances, [Fraction(row[name or "reward"]) for row in rows])
        else:
            interest = 1 - discount
            if interest > 2 * LEAK:
                interest = -Fraction(Decimal(float(discount)).ln(Context(prec=50)))
            total = interest + sum(Fraction(row["rate"]) for row in rows)
            onward = [Fraction(row["rate"]) / total for row in rows]
            amount = np.dot(onward, [Fraction(row[name or "event_reward"]) * (name != "load") for row in rows])
            amount += Fraction(rows[0][name or "reward_rate"]) * (name != "wear") / total
        move = [Fraction(0)] * len(self.states)
        for weight, row in zip(onward, rows, strict=True):
            if row["next_state"] == END:
                amount += weight * self.terminal_value * (name is None)
            elif not row["terminated"]:
                move[self.states.index(row["next_state"])] += weight
        return amount, move

    def values(self, policy, discount):
        system = []
        for i, state in enumerate(self.states):
            mix = policy[state] if isinstance(policy[state], dict) else {policy[state]: 1}
            row = np.array([Fraction(i == j) for j in range(len(self.states) + 1)])
            for action, weight in mix.items():
                amount, move = self.step(state, action, discount)
                row -= np.array([*move, -amount]) * Fraction(weight) / sum(map(Fraction, mix.values()))
            system.append(list(row))
        return solved(system)

    def worth(self, policy, options):
        """The policy's values under the criterion of these options."""
        if options.get("average"):
            return self.gain_and_bias(policy)[0]
        return self.totals(policy) if options["discount"] == 1 else self.values(policy, options["discount"])

    def optimum(self, options):
        return self.worth(self.best_policy(options.get("discount", 1) % 1 or 1 - LEAK), options)

    def random_policy(self, seed):
        rng = np.random.default_rng(seed)
        return {
            state: dict(zip(actions, rng.dirichlet(np.ones(len(actions))).tolist(), strict=True))
            for state, actions in self.outcomes.items()
        }
