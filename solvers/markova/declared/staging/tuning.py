"""The sizes and shares at which staging changes its ways. They set its speed, and no result's validity."""

from dataclasses import dataclass


@dataclass
class Tuning:
    listed_outcomes: int = 1_000_000
    """A model with no more outcomes than this is listed."""
    listing_work: int = 300_000_000
    """Unless that takes more operations than this."""
    listed_row: int = 64
    """A policy that mixes slowly gets its rows listed, if none can be longer than this."""
    listed_entries: int = 50_000_000
    """And if they cannot have more entries in all."""
    sparse_states: float = 1 / 8
    """If a smaller share of their combinations is valid, the variables that `valid` reads are one axis."""
    compression: float = 0.5
    """A post-decision state gets a step of its own if it leaves at most this share of the combinations."""
    trial_rows: int = 2**24
    """That is tried on up to this many combinations."""
    small_step: int = 2**16
    """With up to this many outcomes, a step evaluates all that its draw decides, even if no outcomes seem to merge."""
    padding: float = 1.5
    """A step's outcomes are split into axes whose product is at most this many times their number."""
    chunk: int = 2**15
    """The outcomes that are evaluated at once."""
    tile: int = 2**16
    """The cells in a tile's array, which should stay in a core's cache."""
    whole: int = 2**20
    """An array is computed a tile at a time if it has more cells than this, and than twice the next states."""
    lanes: int = 16
    """An array is transposed if its vectors would else be shorter than this."""
    long_lanes: int = 64
    """Longer vectors than this are no quicker."""
    reward_cells: int = 2**18
    """Tables of the reward's terms are added up into tables of up to this size."""

    # Measures are valued on the listed states that a policy keeps to.

    settled_row: int = 2**14
    """Unless one of its rows can be longer than this."""
    settled_share: float = 0.15
    """Or they have more entries than this share of the multiplications in a sweep of every measure."""
    few_entries: int = 200_000
    """This many are always allowed."""
    entries_in_a_round: int = 2000
    """A round of the search for them takes as long as listing this many."""
    settled_states: int = 1000
    """While it can be in more states than this, the start is first moved on by staged steps."""
    settling: float = 0.9
    """If the last step left at most this share of them."""
    steps_to_settle: int = 20
    """And for this many steps at most."""


# For the whole process. Tests force each threshold on and off.
TUNING = Tuning()
