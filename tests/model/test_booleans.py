"""True is not 1 in a table, though Python and Arrow would both let it pass."""

import numpy as np
import pytest

from markova import InvalidModel, from_table


@pytest.mark.parametrize("holder", [list, lambda cells: np.array(cells, object)])
@pytest.mark.parametrize("true", [True, np.True_])
@pytest.mark.parametrize(("name", "first"), [("reward", 0.5), ("reward", 2), ("probability", 1.0), ("action", 0)])
def test_a_boolean_among_numbers_is_refused(holder, true, name, first):
    table = {"state": [0, 1], "action": [0, 0], "next_state": [0, 1], "reward": [0, 0], name: holder([first, true])}
    with pytest.raises(InvalidModel) as refusal:
        from_table(table)
    assert [fault.path for fault in refusal.value.faults] == [("transitions", 1, name)]
