"""The sizes and shares at which planning changes its ways. They set its speed, and no result's validity."""

from dataclasses import dataclass


@dataclass
class Tuning:
    # Backups

    shared_rows_from: int = 20_000
    """With fewer entries than this, looking for equal rows takes longer than it can save."""
    parallel_backup_from: int = 10_000
    """With fewer entries, a backup is one compiled call, since calls from Python take longer than the work."""
    single_stages_from: int = 20_000
    """With fewer entries, many stages of a horizon go into one compiled call."""
    stage_batch: int = 400_000
    """The entries in one such call, after which the run can be stopped."""
    short_row: int = 4
    """Rows of this many entries on average are not worth skipping, and go to the preconditioner at once."""
    wide_row: int = 16
    """From this many on average, a row whose successors are consecutive is read as a dense vector."""

    # Policy evaluation

    dense_states: int = 128
    """Up to this many states, dense elimination beats everything else."""
    trial_sweeps: int = 8
    """Sweeps are slow if, after this many, twice as many again would not reach the target."""
    partial_evaluations: int = 3
    """The first policies often mix slowly where the best does not, so this many are left to slow sweeps."""
    plain_krylov_iterations: int = 20
    """BiCGSTAB gets this many before it gets a preconditioner."""
    distant_target: float = 1e-5
    """It gets fewer if it starts slowly and must take the residual below this share."""
    most_krylov_iterations: int = 1000
    """And at most this many with one, or where the policy's rows are not listed."""
    iterations_before_listing: int = 60
    """Where they are not but can be, it gets this many first."""
    krylov_floor: float = 1e-13
    """The share of a residual below which one run of BiCGSTAB cannot take it."""
    preconditioner_sweeps: int = 12
    """Building the preconditioner takes about as long as this many sweeps."""
    deflation_leak: float = 1e-3
    """With a preconditioner, leaving out the values' common part pays only where 1 − γ is less than this."""
    aggregation_from: int = 50_000
    """With this many states, a slow preconditioner gets a coarse correction."""
    iterations_before_aggregation: int = 70
    """It is slow if this many iterations make no real progress, and the correction is judged likewise."""
    least_coarsening: float = 5
    """Aggregates are of no use unless they have this many times fewer entries than the chain."""
    lu_sweeps: int = 100
    """And a sparse LU as long as this many."""
    wavefront_from: int = 12
    """After a solve of more iterations than this, ordering the next in wavefronts pays."""
    widest_front: int = 3000
    """LU factors are dense across the front of an elimination, so a wider one would take minutes and gigabytes."""
    narrow_front: int = 300
    """Up to this front, a stationary distribution is found by elimination without trying to iterate."""

    # Policy iteration

    residual_share: float = 0.05
    """A policy is evaluated until its residual is at most this share of what it was."""
    share_after_setback: float = 0.7
    """That share shrinks by this factor whenever the residual has grown."""
    slow_improvements: int = 2
    """Once this many policies in a row have failed to halve the residual, Gauss-Seidel sweeps improve the next."""
    longest_idle: int = 300
    """Policy iteration that has set no record for this many iterations is cycling."""
    blow_up: float = 1e6
    """A residual that grows by this factor shows a policy so slow to end that its values may be noise."""
    blow_up_grace: int = 6
    """The iterations that policy iteration gets to recover from that."""
    settled: float = 100
    """A search has done all it can once the residual is within this many times its rounding."""
    real_progress: float = 1e-3
    """Unless the residual is still above this share of the first."""
    sweeps_to_a_side: int = 20
    """After a failure, value iteration makes this many sweeps for each state along the side of a square."""

    # With no discount

    expected_steps: float = 1e5
    """A guess at the steps until an episode ends, which is the ratio of the error bound to the residual."""
    first_leak: float = 1e-7
    """Gains are first sought under a discount of 1 less this."""
    widest_leak: float = 1e-3
    """Relative values are first corrected under a discount of 1 less this."""
    leak_fall: float = 3
    """That leak shrinks by this factor with each policy."""
    idle_policies: int = 30
    """Relative values are given up after this many policies in a row have failed to halve the residual."""
    relative_sweeps_from: int = 2**22
    """Without listed rows, gains are first sought by plain sweeps if there are this many states, to save memory."""
    tie_rounds: int = 20
    """Without listed rows, the most policies that are tried in search of the highest bias."""
    free_rounds: int = 8
    """The rounds that a graph algorithm may take whatever the budget. Few models need more."""

    # Measures

    shared_sweeps: int = 60
    """Measures are swept together for as long as this many more sweeps would settle them."""
    preconditioned_row: int = 32
    """After that they get a preconditioner at once, unless the rows have more entries than this on average."""


# For the whole process. Tests force each threshold on and off.
TUNING = Tuning()
