"""Prints the steps per second of mdplib's C++ Q-learning on FrozenLake 8×8."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import gymnasium
from mdp import MDP

from benchmarks.harness import best_time

steps, discount, step_size, final_epsilon = int(sys.argv[1]), *map(float, sys.argv[2:])

# mdplib has no episodes, so an ending leads back to the start, as a restart would.
probability, reward = defaultdict(float), defaultdict(float)
for state, actions in gymnasium.make("FrozenLake8x8-v1").unwrapped.P.items():
    for action, outcomes in actions.items():
        for chance, next_state, amount, terminated in outcomes:
            move = state, action, 0 if terminated else next_state
            probability[move] += chance
            reward[move] += chance * amount

with tempfile.TemporaryDirectory() as folder:
    lake = MDP(
        list(range(64)),
        list(range(4)),
        lambda *move: probability[move],
        lambda *move: reward[move] / (probability[move] or 1),
        transition_file=str(Path(folder, "lake.csv")),
    )
seconds, _ = best_time(lambda: lake.QLearning(discount, final_epsilon, step_size, s0=0, max_iter=steps, verbose=False))
print(steps / seconds)
