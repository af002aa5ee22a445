import pytest

from cudaenv.conflicts.contents import Contents, Presence
from cudaenv.conflicts.uses import Use, use_of

FILES = {
    "a/__init__.py": "from .b import *\nfrom .c import Table as Frame\n_LAZY = ['late']\n"
    "try:\n    import json\nexcept ImportError:\n    spare = None",
    "a/b.py": "__all__ = ['listed']\nlisted = unlisted = 1\ndef f(x, *, key): local = 1",
    "a/c.py": "class Base:\n    def old(self): pass\nclass Table(Base):\n    size: int\n"
    "    def __init__(self, rows): self.count = 0",
    "a/space/d.cpython-311-x86_64-linux-gnu.so": "",
    "a/two.py": "print 'Python 2'",
}


@pytest.mark.parametrize(
    ("names", "presence"),
    [
        ("a a.space a.space.d a.listed a.spare a.b.f.key a.two", Presence.DEFINED),
        ("a.Frame.old a.Frame.rows a.Frame.size a.c.Table.__init__.rows", Presence.DEFINED),
        ("a.late a.Frame.count", Presence.MENTIONED),
        ("b a.e a.unlisted a.b.local a.b.f.other a.Frame.new a.two.x", Presence.ABSENT),
    ],
)
def test_what_the_files_show_of_a_name(names, presence):
    contents = Contents(FILES, FILES.get)
    assert {name: contents.presence(name) for name in names.split()} == dict.fromkeys(
        names.split(), presence
    )


@pytest.mark.parametrize(
    ("source", "use"),
    [
        ("from a.b import old", Use.PLAIN),
        ("def f():\n    x.b.old()", Use.PLAIN),
        ("if is_available():\n    alias.old", Use.PLAIN),
        ("try:\n    from a.b import old\nexcept ImportError:\n    pass", Use.GUARDED),
        ("f = alias.old if a.__version__ < '2' else None", Use.GUARDED),
        ("from .b import old\nfrom c import old\nx.moved.old  # old", Use.NONE),
    ],
)
def test_how_much_a_module_needs_a_name(source, use):
    assert use_of("a.b.old", source) is use
