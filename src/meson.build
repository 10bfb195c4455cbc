glib = dependency('glib-2.0', version: '>= 2.72')
deflate = cc.find_library('deflate', has_headers: ['libdeflate.h'])
jansson = dependency('jansson')
math = cc.find_library('m')
threads = dependency('threads')

# Each layer is a folder and a static library. Its meson.build sets
#
#   uses       the layers below it; it may use only those, and the ones that they use
#   needs      outside libraries
#   names      its C files
#   generated  any further sources
#
# and adds to `commands` those that are a front for it, each with the files in tools/ that it needs
# besides its main.
layers = {}
commands = {}
foreach name : ['base', 'image', 'jit', 'unwind', 'event', 'session', 'track', 'record', 'import',
                'profile', 'render', 'export', 'daemon', 'top']
  generated = []
  subdir(name)

  below = needs
  foreach used : uses
    below += layers[used]
  endforeach
  sources = generated
  foreach file : names
    sources += name / file + '.c'
  endforeach

  library = static_library(name, sources, dependencies: below)
  layers += {
    name: declare_dependency(link_with: library, dependencies: below, include_directories: '.'),
  }

  # Static linking forgives a cycle, and a shared library with nothing left undefined does not.
  if get_option('layer_check')
    shared_library('check_' + name, link_whole: library, dependencies: below)
  endif
endforeach

# The linker takes from the layers, and from what commands share, only what a command uses.
all_layers = []
foreach name, layer : layers
  all_layers += layer
endforeach
shared = ['tools/progress.c', 'tools/tool.c']
foreach name, parts : commands
  foreach part : parts
    shared += 'tools' / part + '.c' in shared ? [] : 'tools' / part + '.c'
  endforeach
endforeach
tools = static_library('tools', shared, dependencies: all_layers)
foreach name, parts : commands
  executable(name, 'tools' / name + '.c', link_with: tools, dependencies: all_layers, install: true)
endforeach
