"""A heap profile, on any architecture."""

from heap_reports import MB, bytes_by_site, heap_caveats

PROGRAMS = {"heap": ["heap.c", "-lm"]}
SCRIPT = """
step heap-family operf --heap heap family
step heap-mappings operf --heap heap mappings
"""


def check(steps, has_stacks):
    family = steps["heap-family"].succeeded()
    sites = bytes_by_site(family, "heap-live")
    assert sites == {"in_parent": 11 * MB, "in_child": 60 * MB, "after_exec": 5 * MB}
    assert heap_caveats(family) == {}, heap_caveats(family)
    assert {"main" in stack for stack in family.stacks("event:heap-live")} == {has_stacks}

    pages = {"map_whole": 10, "map_and_trim": 20, "map_and_grow": 40}
    sites = bytes_by_site(steps["heap-mappings"].succeeded(), "heap-live")
    assert sites == {name: count << 16 for name, count in pages.items()}
