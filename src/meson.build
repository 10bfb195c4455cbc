glib = dependency('glib-2.0', version: '>= 2.72')
deflate = cc.find_library('deflate', has_headers: ['libdeflate.h'])
jansson = dependency('jansson')
math = cc.find_library('m')
threads = dependency('threads')

# Each folder that has a meson.build is a layer, and becomes a static library. That file sets
#
#   uses       every layer that it may include or call, as in the table in docs/architecture.md
#   needs      outside libraries
#   names      its C files
#   generated  any further sources
layers = {}
outside_libraries = {} # that a layer needs, itself or for the layers below it
layer_checks = {}
layer_archives = []
all_needs = []
foreach name : run_command('../scripts/layers', 'order', check: true).stdout().split()
  generated = []
  subdir(name)

  outside = needs
  below = []
  foreach used : uses
    outside += outside_libraries[used]
    below += layers[used]
  endforeach
  sources = generated
  foreach file : names
    sources += name / file + '.c'
  endforeach

  # The archive takes only headers, so that the single file can link it with static libraries.
  outside_libraries += {name: declare_dependency(dependencies: outside)}
  headers = outside_libraries[name].partial_dependency(compile_args: true, includes: true)
  library = static_library(name, sources, dependencies: headers)
  layer_archives += library
  all_needs += needs
  layers += {
    name: declare_dependency(link_with: library, dependencies: needs + below,
                             include_directories: '.'),
  }

  # A static library may call anything. A shared one must find each function in a library that it
  # is linked with itself, so the check is to link a shared copy against only those of `uses`.
  if get_option('layer_check')
    allowed = []
    foreach used : uses
      allowed += layer_checks[used]
    endforeach
    layer_checks += {
      name: shared_library('check_' + name, link_whole: library, link_with: allowed,
                           dependencies: outside),
    }
  endif
endforeach

# Each command has its main in tools/NAME.c. The other files there are parts of commands.
commands = ['ocount', 'opannotate', 'oparchive', 'opcontrol', 'operf', 'opexport', 'opgprof',
            'ophelp', 'opimport', 'opjitconv', 'opreport', 'oprofiled', 'optop', 'opview']
parts = ['closing', 'compiler_export', 'control_options', 'count_gaps', 'default_directory',
         'diff_words', 'heap_overview', 'judgement', 'progress', 'reader', 'repetition',
         'report_options', 'row_options', 'runner', 'sibling', 'source_options', 'special_views',
         'target_options', 'tool']

# The linker takes from the layers, and from those parts, only what a command uses.
all_layers = []
foreach name, layer : layers
  all_layers += layer
endforeach
shared = []
foreach part : parts
  shared += 'tools' / part + '.c'
endforeach
headers = declare_dependency(dependencies: all_layers).partial_dependency(compile_args: true,
                                                                          includes: true)
tools = static_library('tools', shared, dependencies: headers)
command_programs = {}
foreach name : commands
  program = executable(name, 'tools' / name + '.c', link_with: tools, dependencies: all_layers,
                       install: true)
  command_programs += {name: program}
  product += program
endforeach
