if meson.is_cross_build()
  subdir_done()
endif

foreach name : ['arena', 'base', 'daemon', 'event', 'export', 'image', 'import', 'inference',
                'jit_dump', 'jit_elf', 'jit_log', 'rules', 'session', 'timeline', 'track', 'twins',
                'unwind']
  program = executable('test_' + name, 'test_' + name + '.c',
                       dependencies: all_layers, build_by_default: false)
  test(name, program, protocol: 'tap', timeout: 300)
endforeach
