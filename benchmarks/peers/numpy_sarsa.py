"""SARSA(λ) with tiles on MountainCar-v0, as one would write it in numpy, with the settings of our defaults."""

import gymnasium
import numpy as np

TILINGS, TILES, DECAY, STEP_SIZE, EPSILON = 16, 8, 0.9, 0.3, 0.05


def learn(steps, seed):
    """Gives a function from states to actions."""
    car, random = gymnasium.make("MountainCar-v0"), np.random.default_rng(seed)
    low, scale = (
        car.observation_space.low,
        TILES * (1 - 1e-6) / (car.observation_space.high - car.observation_space.low),
    )
    shifts = np.outer(np.arange(TILINGS), [1, 3]) % TILINGS / TILINGS
    firsts, strides = np.arange(TILINGS) * (TILES + 1) ** 2, np.array([TILES + 1, 1])
    weights = np.zeros((3, TILINGS * (TILES + 1) ** 2))
    trace = np.zeros_like(weights)

    def choose(state, epsilon):
        tiles = firsts + ((state - low) * scale + shifts).astype(int) @ strides
        q = weights[:, tiles].sum(axis=1)
        action = int(random.integers(3) if random.random() < epsilon else q.argmax())
        return tiles, action, q[action]

    tiles, action, _ = choose(car.reset(seed=seed)[0], EPSILON)
    for step in range(steps):
        left = 1 - step / steps
        state, reward, ended, cut, _ = car.step(action)
        next_tiles, next_action, future = choose(state, EPSILON * left)
        error = reward + (0 if ended else future) - weights[action, tiles].sum()
        trace *= DECAY
        trace[action, tiles] = 1
        weights += STEP_SIZE / TILINGS * left * error * trace
        tiles, action = next_tiles, next_action
        if ended or cut:
            trace[:] = 0
            tiles, action, _ = choose(car.reset()[0], EPSILON * left)
    return lambda states: [choose(state, 0)[1] for state in states]
