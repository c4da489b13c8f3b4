"""Puts an answer back into the caller's labels and signs."""

from markova.model import Model
from markova.planning.backup import q_from
from markova.planning.dynamics import dynamics_of
from markova.planning.options import PlanOptions, SolveOptions
from markova.planning.run import Answer, Run
from markova.planning.solution import Iterates, QValues, Solution
from markova.planning.textbook import Lesson
from markova.types import Floats, Integers, Labels


def present(model: Model, options: PlanOptions, run: Run, answer: Answer, lesson: Lesson | None = None) -> Solution:
    solving = isinstance(options, SolveOptions)

    def amounts(values: Floats) -> Floats:
        return model.signed(values[..., : model.n_states])

    def actions(choice: Integers) -> Labels:
        return model.action_labels(choice[..., : model.n_states])

    solution = Solution(
        status=run.status(answer),
        criterion=options.criterion,
        method=options.method,
        states=model.states,
        values=amounts(answer.values),
        tolerance=run.tolerance(answer.size),
        error_bound=answer.error_bound,
        iterations=run.iterations,
        trace=run.trace(answer),
    )
    if solving:
        solution.policy, solution.policy_loss_bound = actions(answer.choice), answer.loss_bound
    if model.start is not None:
        starts = model.start > 0
        solution.start_value = float((model.start[starts] * solution.values[starts]).sum())
    if answer.bias is not None:
        solution.bias = amounts(answer.bias)
    if answer.values_by_stage is not None and answer.choice_by_stage is not None:
        solution.values_by_stage = amounts(answer.values_by_stage)
        solution.policy_by_stage = actions(answer.choice_by_stage) if solving else None
    if "q_values" in options.include:
        q = q_from(
            model.derived(dynamics_of), 1.0 if options.discount is None else options.discount, answer.next_values
        )
        solution.q_values = QValues(model.states[model.state], model.actions[model.action], model.signed(q))
    if "iterates" in options.include and lesson is not None:
        solution.iterates = Iterates(
            values=[amounts(values) for values, _, _ in lesson.iterates],
            policy=[actions(choice) for _, choice, _ in lesson.iterates] if solving else None,
            q_values=[model.signed(q) for _, _, q in lesson.iterates if q is not None] or None,
            truncated=lesson.room < 0,
        )
    return solution
