foreach name : ['base', 'event', 'image', 'import', 'rules', 'session', 'track', 'unwind']
  program = executable('test_' + name, 'test_' + name + '.c',
                       dependencies: all_layers, build_by_default: false)
  test(name, program, protocol: 'tap', timeout: 300)
endforeach
