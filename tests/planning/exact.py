"""Small random models, and their solutions in rational arithmetic by trying every policy."""

from fractions import Fraction
from itertools import product
from math import inf

import numpy as np

import markova

# A discount this close to 1 gives the gain and the bias to some 30 digits: v = gain / (1 − γ) + bias + O(1 − γ).
LEAK = Fraction(1, 10**40)
END = "end"


def random_rows(seed, amounts=(-2, -1, 0, 0, 0, 1, 3), most_states=4):
    """Few outcomes and round numbers, so that cycles, traps and ties are common. Probabilities are left as weights."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, most_states + 1))
    rows = []
    for state in range(n):
        for action in range(rng.integers(1, 4)):
            for _ in range(rng.choice([1, 1, 2, 3])):
                to = int(rng.integers(n + 1))
                row = {"state": state, "action": action, "next_state": END if to == n else to}
                row |= {"probability": int(rng.integers(1, 4)), "reward": float(rng.choice(amounts))}
                rows.append(row | {"terminated": bool(rng.random() < 0.05)})
    return rows


class Exact:
    def __init__(self, rows):
        self.outcomes = {}
        for row in rows:
            self.outcomes.setdefault(row["state"], {}).setdefault(row["action"], []).append(row)
        self.states = list(self.outcomes)
        ends = [END] if any(row["next_state"] == END for row in rows) else []
        self.model = markova.from_table(rows, terminal_states=ends, normalize=True)

    def policies(self):
        return [dict(zip(self.states, actions, strict=True)) for actions in product(*self.outcomes.values())]

    def chain(self, policy):
        """Each state's mean reward, and its chances to go on to each state."""
        rewards, moves = [], []
        for state in self.states:
            mix = policy[state] if isinstance(policy[state], dict) else {policy[state]: 1}
            reward, move = Fraction(0), [Fraction(0)] * len(self.states)
            for action, weight in mix.items():
                rows = self.outcomes[state][action]
                scale = (
                    Fraction(weight) / sum(map(Fraction, mix.values())) / sum(Fraction(r["probability"]) for r in rows)
                )
                for row in rows:
                    reward += scale * Fraction(row["probability"]) * Fraction(row["reward"])
                    if row["next_state"] != END and not row.get("terminated"):
                        move[self.states.index(row["next_state"])] += scale * Fraction(row["probability"])
            rewards.append(reward)
            moves.append(move)
        return rewards, moves

    def values(self, policy, discount):
        rewards, moves = self.chain(policy)
        n = len(rewards)
        system = [[(i == j) - Fraction(discount) * moves[i][j] for j in range(n)] + [rewards[i]] for i in range(n)]
        for i, other in product(range(n), repeat=2):
            if other != i:
                factor = system[other][i] / system[i][i]
                system[other] = [a - factor * b for a, b in zip(system[other], system[i], strict=True)]
        return [system[i][n] / system[i][i] for i in range(n)]

    def best_policy(self, discount):
        return max(self.policies(), key=lambda policy: sum(self.values(policy, discount)))

    def gain_and_bias(self, policy):
        near, far = self.values(policy, 1 - LEAK), self.values(policy, 1 - 2 * LEAK)
        pairs = list(zip(near, far, strict=True))
        return [round(2 * LEAK * (a - b), 28) for a, b in pairs], [round(2 * b - a, 28) for a, b in pairs]

    def totals(self, policy):
        return [inf if g > 0 else -inf if g < 0 else h for g, h in zip(*self.gain_and_bias(policy), strict=True)]

    def stage_values(self, policies, discount, final):
        """Each stage's best values, among the policies given for that stage."""
        stages = [[Fraction(final)] * len(self.states)]
        for choices in reversed(policies):
            options = [
                [r + Fraction(discount) * np.dot(move, stages[0]) for r, move in zip(*self.chain(policy), strict=True)]
                for policy in choices
            ]
            stages.insert(0, [max(values) for values in zip(*options, strict=True)])
        return stages[:-1]

    def has_no_total(self):
        """Whether some policy loops on rewards that cancel, or risks both infinities."""
        for policy in self.policies():
            (rewards, moves), gains = self.chain(policy), np.array(self.gain_and_bias(policy)[0])
            reaches = np.linalg.matrix_power((np.array(moves) > 0) + np.eye(len(moves)), len(moves)) > 0
            for state, seen in enumerate(reaches):
                recurrent = reaches[seen, state].all() and all(sum(moves[s]) == 1 for s in seen.nonzero()[0])
                if (recurrent and rewards[state] and not gains[state]) or gains[seen].min() < 0 < gains[seen].max():
                    return True
        return False

    def policy_of(self, actions):
        return dict(zip(self.states, actions.tolist(), strict=False))


def largest_gap(found, exact):
    """Infinite values must be equal."""
    gaps = [
        0 if a == b else inf if inf in (abs(a), abs(b)) else abs(Fraction(a) - b)
        for a, b in zip(found, exact, strict=False)
    ]
    return max(gaps)
