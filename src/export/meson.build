uses = ['base', 'image', 'session', 'profile', 'annotate']
needs = [deflate, math, dependency('libprotobuf-c')]
names = ['archive_plan', 'archive_window', 'archive_write', 'callgrind', 'flame_tree', 'folded',
         'gzip', 'page', 'page_code', 'page_data', 'page_facts', 'page_heap',
         'page_samples', 'page_tree',
         'perf_script', 'pprof', 'pprof_message', 'svg']

generated = [
  custom_target(input: 'pprof.proto', output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
                command: [find_program('protoc-c'), '--c_out=@OUTDIR@',
                          '--proto_path=@CURRENT_SOURCE_DIR@', 'pprof.proto']),
]

# See assets.h.
assets = {
  'page_body': ['page.html'],
  'page_style': ['frame.css', 'views.css'],
  'page_script': ['dom.js', 'names.js', 'profile.js', 'format.js', 'state.js', 'sums.js',
                  'functions.js', 'search.js', 'flame_tree.js', 'lanes.js', 'trust.js',
                  'palette.js', 'app.js', 'tooltip.js', 'phrases.js', 'highlight.js', 'controls.js',
                  'live_bytes.js', 'timeline_view.js', 'flame_view.js', 'functions_view.js',
                  'source_view.js', 'details_view.js', 'summary_view.js', 'main.js'],
  'svg_script': ['svg_zoom.js'],
}
embed = find_program('../../scripts/embed')
foreach asset, parts : assets
  inputs = []
  foreach part : parts
    inputs += '../../web' / part
  endforeach
  generated += custom_target(input: inputs, output: asset + '.c', capture: true,
                             command: [embed, 'asset_' + asset, '@INPUT@'])
endforeach

commands += {
  'oparchive': ['default_directory', 'judgement', 'reader'],
  'opexport': ['default_directory', 'judgement', 'reader'],
  'opview': ['default_directory', 'judgement', 'reader'],
}
