if meson.is_cross_build()
  subdir_done()
endif

targets = ['control', 'daemonrc', 'elf', 'event', 'go', 'jit', 'kallsyms', 'name', 'oprofile',
           'perf', 'selection', 'session', 'unwind']
sources = ['fuzz.c', 'reports.c', 'small_elf.c']
foreach name : targets
  sources += 'fuzz_' + name + '.c'
endforeach

# scripts/fuzz builds for libFuzzer, which has its own main. Other builds replay the corpus.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', sources, dependencies: all_layers, link_args: '-fsanitize=fuzzer')
  subdir_done()
endif

replay = executable('replay', sources, 'replay.c', dependencies: all_layers,
                    build_by_default: false)
foreach name : targets
  test('fuzz-' + name, replay,
       args: ['--target=' + name, meson.current_source_dir() / 'corpus' / name])
endforeach
