"""The learners. To add one, write a module with a `Method` and list it here."""

from markova.learning.methods import batch, monte_carlo, policy_gradient, q_learning, sarsa, td

METHODS = {
    method.name: method
    for method in (
        monte_carlo.MONTE_CARLO,
        td.TD,
        q_learning.Q_LEARNING,
        q_learning.DOUBLE_Q_LEARNING,
        sarsa.SARSA,
        sarsa.EXPECTED_SARSA,
        policy_gradient.ACTOR_CRITIC,
        policy_gradient.REINFORCE,
        batch.LSTD,
        batch.LSTD_Q,
        batch.LSPI,
        batch.FITTED_Q,
    )
}
