"""Commands share their options through a TypedDict."""

import jodpy

FILES = {
    "shared.py": '''
        from typing import Literal, TypedDict

        class Common(TypedDict, total=False):
            """Attributes:
                short_rows: what to do
            """
            short_rows: Literal["pad", "refuse"] | None
            quoted: bool
            _private: int
    ''',
    "tool.py": """
        from typing import NotRequired, Unpack
        from shared import Common

        class Options(Common):
            size: int
            tags: NotRequired[list[str]]

        def show(name: str, **options: Unpack[Options]):
            return sorted(options.items())
    """,
}


def test_the_keys_of_unpacked_keywords_are_options(write, capsys):
    jodpy.put(write(FILES))
    assert jodpy.run("tool.show", *"a --size 2 --no-quoted --short-rows pad".split()) == 0
    assert capsys.readouterr().out == "[('quoted', False), ('short_rows', 'pad'), ('size', 2)]\n"
    assert jodpy.run("tool.show", "a") == 2
    jodpy.run("tool.show", "--help")
    shown = capsys.readouterr().out
    assert ("what to do" in shown, "--tags" in shown, "private" in shown) == (True, True, False)
