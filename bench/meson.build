# The other programs here stand alone, and the benchmarks compile them.
executable('resolve_replay', 'resolve_replay.c', dependencies: all_layers,
           build_by_default: not meson.is_cross_build())
