"""The warehouse simulated apart from the library, and the policy that orders each product by its own rule."""

import numpy as np
from scipy.stats import poisson

import markova
from markova.simulators.systems.warehouse import Warehouse

SHOP = Warehouse()


def own_rules(truck_share, discount=0.99):
    """Each product's optimal orders, of any size, if it were alone and paid this share of the truck."""
    stock = np.arange(SHOP.shelf + 1)
    rules = []
    for mean in SHOP.demands:
        moves = poisson.pmf(stock[:, None] - stock, mean)  # from the stock after ordering to what is left
        moves[:, 0] = poisson.sf(stock - 1, mean)
        left = moves @ stock
        costs = SHOP.holding_cost * left + SHOP.shortage_cost * (mean - stock + left)
        costs = costs + (SHOP.order_cost + truck_share * SHOP.truck_cost) * (stock > stock[:, None])
        costs = np.where(stock >= stock[:, None], costs, None).tolist()
        model = markova.from_arrays(np.tile(moves, (len(stock), 1, 1)), costs=costs, axes="state,action,next_state")
        rules.append(markova.solve(model, discount=discount).policy.astype(int) - stock)
    return lambda stocks: np.column_stack([rule[column] for rule, column in zip(rules, stocks.T, strict=True)])


def learned_rule(policy):
    ordered = {action: [digit == "1" for digit in action] for action in policy.actions}
    return lambda stocks: np.array([ordered[action] for action in policy.act(stocks)]) * (SHOP.shelf - stocks)


def mean_costs(orders_for, episodes=1000, periods=100):
    """Each episode's cost a period. Every policy meets the same stocks and demands."""
    random, products = np.random.default_rng(0), len(SHOP.demands)
    stocks, costs = random.integers(SHOP.capacity // products + 1, size=(episodes, products)), np.zeros(episodes)
    for _ in range(periods):
        orders = orders_for(stocks)
        costs += SHOP.truck_cost * orders.any(axis=1) + SHOP.order_cost * (orders > 0).sum(axis=1)
        wanted, room = orders.sum(axis=1, keepdims=True), SHOP.capacity - stocks.sum(axis=1, keepdims=True)
        stocks = stocks + np.where(wanted > room, orders * room // np.maximum(wanted, 1), orders)
        stocks -= random.poisson(SHOP.demands, stocks.shape)
        costs += np.where(stocks > 0, SHOP.holding_cost * stocks, -SHOP.shortage_cost * stocks).sum(axis=1)
        stocks = np.maximum(stocks, 0)
    return costs / periods
