"""Every input form gives the same model, and every fault is found by the caller's own labels and positions."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import markova

# Chadès et al.'s forest: action 0 waits and 1 cuts. At a discount of 0.9, waiting is best.
FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
REWARDS = np.array([[0, 0], [0, 1], [4, 2.0]])
FOREST_VALUES = [26.244, 29.484, 33.484]


def rows(*outcomes, amount="reward"):
    names = ("state", "action", "next_state", "probability", amount, "terminated")
    return [dict(zip(names, outcome, strict=False)) for outcome in outcomes]


def forest_rows():
    return rows(*[(s, a, t, FOREST[a, s, t], REWARDS[s, a]) for a, s, t in np.ndindex(2, 3, 3)])


FORMS = {
    "rows": lambda: markova.from_table(forest_rows()),
    "rows in reverse": lambda: markova.from_table(forest_rows()[::-1]),
    "columns": lambda: markova.from_table(pa.Table.from_pylist(forest_rows()).to_pydict()),
    "arrow": lambda: markova.from_table(pa.Table.from_pylist(forest_rows())),
    "by action": lambda: markova.from_arrays(FOREST, rewards=REWARDS, axes="action,state,next_state"),
    "by state": lambda: markova.from_arrays(FOREST.swapaxes(0, 1), rewards=REWARDS, axes="state,action,next_state"),
    "rewards by outcome": lambda: markova.from_arrays(
        FOREST, rewards=np.broadcast_to(REWARDS.T[..., None], FOREST.shape), axes="action,state,next_state"
    ),
    "a matrix for each action": lambda: markova.from_sparse([sparse.coo_array(p) for p in FOREST], rewards=REWARDS),
    "one matrix": lambda: markova.from_sparse(
        sparse.csr_matrix(FOREST.reshape(6, 3)),
        rewards=REWARDS.T.ravel(),
        state=[0, 1, 2] * 2,
        action=[0] * 3 + [1] * 3,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_published_values(form):
    solution = markova.solve(FORMS[form](), discount=0.9)
    assert solution.values == pytest.approx(FOREST_VALUES)
    assert solution.policy.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("labels", "listed"),
    [
        ([7, -2, 10**15], [-2, 7, 10**15]),
        ([3, 1, 2], [1, 2, 3]),
        (["b", "a", "c"], ["b", "a", "c"]),
        ([2, "x", 1], [2, "x", 1]),
    ],
)
def test_states_ascend_if_all_are_integers_and_else_come_as_first_listed(labels, listed):
    first, second, last = labels
    model = markova.from_table(rows((first, "on", last, 1, 1), (second, "on", first, 1, 2)), terminal_states=[last])
    solution = markova.solve(model, discount=0.5)
    assert solution.states.tolist() == listed
    assert dict(zip(listed, solution.values, strict=True)) == pytest.approx({first: 1, second: 2.5, last: 0})


def test_a_terminal_states_own_rows_are_ignored_even_if_faulty():
    model = markova.from_table(rows(("s", "on", "end", 1, 1), ("end", "on", "lost", 0.2, 9)), terminal_states=["end"])
    assert markova.solve(model, discount=0.9).values.tolist() == pytest.approx([1, 0, 0])


def test_none_marks_an_unavailable_action_but_nan_is_refused():
    probabilities, axes = [[[1.0], [np.nan]]], "state,action,next_state"
    model = markova.from_arrays(probabilities, costs=[[3, None]], axes=axes)
    assert markova.solve(model, discount=0.5).values == pytest.approx([6])
    with pytest.raises(markova.InvalidModel, match="costs/0/1"):
        markova.from_arrays([[[1.0], [1.0]]], costs=[[3, np.nan]], axes=axes)


def test_the_start_value_weighs_the_start_states():
    model = markova.from_table(rows((0, 0, 0, 1, 1), (1, 0, 1, 1, 5)), start={"0": 0.75, 1: 0.25})
    assert markova.solve(model, discount=0.5).start_value == pytest.approx(4)


def test_faults_are_listed_together_by_row():
    table = rows(
        ("b", "x", "b", 0.5, 0), ("a", "y", "typo", 1, 0), ("b", "x", "a", 0.4, 0), ("a", "z", "a", -1, np.inf)
    )
    with pytest.raises(markova.InvalidModel) as refusal:
        markova.from_table(table, start="nowhere")
    found = {fault.path: fault.detail for fault in refusal.value.faults}
    assert found[("transitions", 0)] == "The probabilities of action 'x' in state 'b' sum to 0.9, not 1."
    assert "terminal_states" in found[("transitions", 1, "next_state")]
    assert found.keys() >= {("transitions", 3, "probability"), ("transitions", 3, "reward"), ("start",)}


def test_positions_survive_the_rows_that_are_ignored():
    table = rows(("end", "x", "end", 1, 0), ("s", "x", "s", 1, 0), ("s", "y", "s", 1, np.nan))
    with pytest.raises(markova.InvalidModel, match="transitions/2/reward"):
        markova.from_table(table, terminal_states=["end"])


def test_only_the_first_faults_are_described_but_all_are_counted():
    states = np.arange(5000)
    columns = {"state": states, "action": states, "next_state": states, "probability": states * 0.0, "reward": states}
    with pytest.raises(markova.InvalidModel) as refusal:
        markova.from_table(columns)
    assert (len(refusal.value.faults), refusal.value.count) == (20, 5000)


@pytest.mark.parametrize(
    ("table", "mention"),
    [
        (rows((1, "a", "1", 1, 0), ("1", "a", 1, 1, 0)), "both used as labels"),
        (rows((1.5, "a", 1.5, 1, 0)), "transitions/0/state"),
        (rows((0, "a", 0, 1, "3")), "transitions/0/reward"),
        (rows((0, "a", 0, 1, 0), (0, "b", 0, 1, None)), "transitions/1/reward"),
        ([{"state": 0, "action": 0, "next_state": 0, "reward": 0, "cost": 0}], "not both"),
        ([{"state": 0, "action": 0, "next_state": 0, "reward": 0, "probabilty": 1}], "probabilty"),
        ([], "empty"),
    ],
)
def test_a_faulty_table_is_refused(table, mention):
    with pytest.raises(markova.InvalidModel, match=mention):
        markova.from_table(table)


def test_a_matrix_that_points_outside_itself_is_refused():
    matrix = sparse.csr_array(np.eye(2))
    matrix.indices[1] = 9
    with pytest.raises(markova.InvalidModel, match="outside"):
        markova.from_sparse(matrix, rewards=[0, 0], state=[0, 1], action=[0, 0])


@pytest.mark.parametrize(
    ("policy", "mention"),
    [
        ({0: 0, 1: 0}, "needs an action for state 2"),
        ({0: 0, 1: 0, 2: 5}, "no action 5"),
        ({0: 0, 1: 0, 2: {0: 0.5}}, "sum to 0.5"),
    ],
)
def test_a_faulty_policy_is_refused(policy, mention):
    with pytest.raises(markova.InvalidInput, match=mention):
        markova.evaluate(FORMS["rows"](), policy, discount=0.9)
