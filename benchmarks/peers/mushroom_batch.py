"""Prints the CPU seconds in which MushroomRL fits the steps in a file, by `lspi` or by so many iterations of trees."""

import math
import sys
import time

import numpy as np
from mushroom_rl.algorithms.value import FQI, LSPI
from mushroom_rl.environments import CarOnHill, CartPole
from mushroom_rl.features import Features
from mushroom_rl.features.basis import GaussianRBF, PolynomialBasis
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from sklearn.ensemble import ExtraTreesRegressor

steps = np.load(sys.argv[1])
columns = steps["state"], steps["action"][:, None], steps["reward"], steps["next_state"], steps["ended"], steps["ended"]
dataset, policy = list(zip(*columns, strict=True)), EpsGreedy(Parameter(1.0))

if sys.argv[2] == "lspi":
    centres = [np.array([angle * math.pi / 4, spin]) for angle in (-1, 0, 1) for spin in (-1, 0, 1)]
    features = Features([PolynomialBasis(), *(GaussianRBF(centre, np.array([2.0])) for centre in centres)])
    shapes = {"input_shape": (10,), "output_shape": (3,), "n_actions": 3}
    agent = LSPI(CartPole().info, policy, approximator_params=shapes, features=features)  # its name for the pendulum
else:
    trees = {"input_shape": (2,), "n_actions": 2, "n_estimators": 50, "min_samples_leaf": 2}
    agent = FQI(CarOnHill().info, policy, ExtraTreesRegressor, int(sys.argv[2]), approximator_params=trees, quiet=True)
began = time.process_time()
agent.fit(dataset)
print(time.process_time() - began)
