"""Prints the CPU seconds in which Stable-Baselines3's DQN learns CartPole-v1, and its mean return over 100 episodes."""

import sys
import time

import gymnasium
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy

# RL Baselines3 Zoo's tuned settings for this environment
STEPS = 50_000
TUNED = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "gamma": 0.99,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
    "policy_kwargs": {"net_arch": [256, 256]},
}

torch.set_num_threads(1)
agent = DQN("MlpPolicy", "CartPole-v1", seed=int(sys.argv[1]), device="cpu", **TUNED)
began = time.process_time()
agent.learn(STEPS)
seconds = time.process_time() - began
print(seconds, evaluate_policy(agent, gymnasium.make("CartPole-v1"), 100, warn=False)[0])
