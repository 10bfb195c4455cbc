if meson.is_cross_build()
  subdir_done()
endif

foreach name : ['accessor', 'arena', 'base', 'binary', 'caveats', 'cpu_accounts', 'cpython',
                'daemon', 'data_source', 'deferred_chains', 'dropped_code', 'elf_forms', 'event',
                'export', 'gate', 'group_counts', 'heap_channel', 'heap_replay', 'hotspot', 'image',
                'import', 'inference', 'jit_dump', 'jit_elf', 'jit_log', 'lines', 'loader',
                'missing_frames', 'pgo', 'process_choice', 'profile', 'retention', 'ring_lookout',
                'rules', 'runtime_exports', 'runtime_functions', 'runtime_memory',
                'runtime_notes', 'runtime_process', 'session', 'stack_extension', 'timeline',
                'times', 'topdown', 'track', 'twins', 'unwind', 'v8', 'verdicts']
  program = executable('test_' + name, 'test_' + name + '.c',
                       dependencies: all_layers, build_by_default: false)
  test(name, program, protocol: 'tap', timeout: 300)
endforeach

program = executable('test_heap_sampling', 'test_heap_sampling.c', '../../agent/heap/sampling.c',
                     '../../agent/heap/tracked.c', include_directories: '../../agent/heap',
                     dependencies: all_layers, build_by_default: false)
test('heap_sampling', program, protocol: 'tap', timeout: 300)

images = []
foreach name : ['image_player', 'made_up_perl', 'made_up_php', 'made_up_ruby', 'memory_image']
  images += '../fuzz/' + name + '.c'
endforeach
program = executable('test_interpreters', 'test_interpreters.c', images,
                     dependencies: all_layers, build_by_default: false)
test('interpreters', program, protocol: 'tap', timeout: 300)

# This test stands in for the driver.
program = executable('test_driver_tables', 'test_driver_tables.c',
                     link_args: ['-Wl,--wrap=driver_arena', '-Wl,--wrap=driver_set_process'],
                     dependencies: all_layers, build_by_default: false)
test('driver_tables', program, protocol: 'tap')

if has_driver
  program = executable('test_btf_subset', 'test_btf_subset.c',
                       dependencies: [all_layers, bpf], build_by_default: false)
  test('btf_subset', program, protocol: 'tap')
endif

# Scripts of events in, records out; see script.h.
scripted = ['offcpu_accounts', 'ring_merge', 'translator']
players = ['offcpu_script.c', 'ring_script.c']
player_flags = []
small_program = []

# These scripts map a program for x86-64, which another machine needs clang and lld to make.
clang = find_program('clang', native: true, required: false)
is_x86_64 = host_machine.cpu_family() == 'x86_64'
if is_x86_64 or (clang.found() and find_program('ld.lld', native: true, required: false).found())
  small_program = custom_target(
    input: 'small_program.s',
    output: 'small_program',
    command: [is_x86_64 ? cc.cmd_array() : [clang, '--target=x86_64-linux-gnu', '-fuse-ld=lld'],
              '-nostdlib', '-static', '-Wl,--build-id,-Ttext=0x401000,-z,separate-code',
              '@INPUT@', '-o', '@OUTPUT@'],
  )
  scripted += ['hardware_stacks', 'language_frames', 'stack_builder', 'tasks', 'waits']
  players += ['recording_script.c', 'toy_runtime.c']
  player_flags += '-DSMALL_PROGRAM_PATH="@0@"'.format(small_program.full_path())
else
  warning('Without clang and lld, the scripted tests of recording are left out')
endif

scripts = static_library('scripts', 'script.c', 'transcript.c', players, c_args: player_flags,
                         dependencies: all_layers, build_by_default: false)
foreach name : scripted
  program = executable('test_' + name, 'test_' + name + '.c', link_with: scripts,
                       dependencies: all_layers, build_by_default: false)
  test(name, program, depends: small_program, suite: 'scripted', protocol: 'tap', timeout: 300)
endforeach

# This test stands in for some functions of the product, to make a file or the output slow.
if 'recording_script.c' in players
  wraps = []
  foreach name : ['backlog_new', 'elf_file_open', 'runtime_exports_read', 'runtime_process_found',
                  'segment_rotator_put', 'stated_block_read']
    wraps += '-Wl,--wrap=' + name
  endforeach
  program = executable('test_pipeline', 'test_pipeline.c', link_with: scripts, link_args: wraps,
                       dependencies: all_layers, build_by_default: false)
  test('pipeline', program, depends: small_program, suite: 'scripted',
       protocol: 'tap', timeout: 300)
endif
