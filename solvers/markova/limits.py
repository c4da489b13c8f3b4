"""How large a few figures may make a template or a learner. Past these, the request is refused and nothing is built."""

from dataclasses import dataclass


@dataclass
class Limits:
    template_outcomes: int = 20_000_000  # not counting those that pairs share
    widened_states: int = 20_000_000  # to which a default bound may be widened
    stage_values: int = 20_000_000  # the same, for the states times the horizon
    constraints: int = 1000  # in one solve, counting each stage of one that has `each_stage`
    approximation_weights: int = 2**24
    learner_bytes: int = 2**31  # of all its runs
    compared_runs: int = 10_000  # a comparison's scenarios times its policies, with every combination that is tuned

    # Of a declared model
    formula_characters: int = 10_000
    formula_depth: int = 150  # of nesting, counting that of the names which a formula uses
    declared_characters: int = 200_000  # of all its formulas
    declared_operations: int = 20_000  # once every list is unrolled
    declared_work: int = 500_000  # subformulas and list items visited in unrolling them
    declared_combinations: int = 2**28  # of the state variables, valid or not, for the states to be numbered
    declared_actions: int = 2**20  # combinations of the action variables
    declared_pairs: int = 2**33  # states times combinations of the action variables
    draw_values: int = 1_000_000  # in one distribution's table
    staged_entries: int = 150_000_000  # in the tables of a model that is solved one draw at a time, at 12 bytes each
    staged_cells: int = 2**28  # in one of its arrays, or in those of a tile
    staged_work: int = 10**12  # multiplications in one of its sweeps
    listed_outcomes: int = 100_000_000
    listed_q_values: int = 50_000_000  # states times actions, where the transitions are not listed
    enumeration_work: int = 10**11  # operations evaluated over states, pairs, or outcomes before they are merged


# For the whole process. Change a field to change that limit.
LIMITS = Limits()
