"""The commands of the README and the guides, as they are printed."""

import pytest

from tests.manual import assert_shown, examples, run


@pytest.mark.parametrize(("page", "count"), [("README.md", 2), ("docs/guide.md", 5), ("docs/modelling.md", 1)])
def test_each_command_prints_what_follows_it(server, page, count):
    found = examples(page, server)
    assert len(found) == count
    for language, command, form, shown in found:
        assert_shown(run(language, command), form, shown)
