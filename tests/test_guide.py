"""The commands of the README and the guides, as they are printed."""

import pytest

from tests.manual import assert_shown, examples, run

EXAMPLE_COUNTS = {
    "README.md": 3,
    "docs/api.md": 3,
    "docs/approximation.md": 1,
    "docs/client.md": 1,
    "docs/constraints.md": 2,
    "docs/comparing.md": 1,
    "docs/declaring.md": 4,
    "docs/guide.md": 5,
    "docs/jobs.md": 1,
    "docs/learning.md": 2,
    "docs/logs.md": 1,
    "docs/measures.md": 1,
    "docs/modelling.md": 2,
    "docs/policies.md": 5,
    "docs/time.md": 4,
    "docs/uncertainty.md": 1,
}


@pytest.mark.parametrize(("page", "count"), EXAMPLE_COUNTS.items())
def test_each_command_prints_what_follows_it(server, page, count):
    found = examples(page, server)
    assert len(found) == count
    for language, command, form, shown in found:
        assert_shown(run(language, command), form, shown)
