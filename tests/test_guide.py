"""The guide's commands, as they are printed."""

from tests.manual import assert_shown, examples, run


def test_each_command_prints_what_follows_it(server):
    found = examples("guide.md", server)
    assert len(found) == 5
    for language, command, form, shown in found:
        assert_shown(run(language, command), form, shown)
