uses = ['base', 'image', 'event', 'session', 'profile', 'annotate']
needs = [deflate, math, dependency('libprotobuf-c')]
names = ['archive_plan', 'archive_window', 'archive_write', 'callgrind', 'flame_tree', 'folded',
         'gzip', 'page', 'page_code', 'page_data', 'page_events', 'page_facts', 'page_hardware',
         'page_heap', 'page_labels', 'page_samples', 'page_threads', 'page_time', 'page_tree',
         'page_waits', 'perf_script', 'pprof', 'pprof_message', 'svg']

generated = [
  custom_target(input: 'pprof.proto', output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
                command: [find_program('protoc'), '--c_out=@OUTDIR@',
                          '--proto_path=@CURRENT_SOURCE_DIR@', 'pprof.proto']),
]

# See assets.h.
assets = {
  'page_guard': ['guard.js'],
  'page_body': ['page.html'],
  'page_style': ['frame.css', 'views.css', 'time_views.css'],
  'page_script': ['dom.js', 'names.js', 'profile.js', 'format.js', 'moments.js', 'label_keys.js',
                  'distinctions.js', 'state.js', 'filter.js', 'sums.js', 'functions.js',
                  'line_heat.js', 'matching.js', 'search.js', 'flame_tree.js', 'chart.js',
                  'lanes.js', 'lane_sums.js', 'trust.js', 'palette.js', 'app.js', 'command.js',
                  'tooltip.js', 'phrases.js', 'highlight.js', 'frame_menu.js', 'box_canvas.js',
                  'keys.js', 'controls.js', 'search_box.js', 'command_dialog.js', 'notice.js',
                  'status_view.js', 'live_bytes.js', 'timeline_view.js', 'flame_view.js',
                  'functions_view.js', 'source_view.js', 'chart_view.js', 'heat_map_view.js',
                  'waits_view.js', 'hardware_view.js', 'details_view.js', 'summary_view.js',
                  'main.js'],
  'svg_script': ['names.js', 'matching.js', 'svg_zoom.js'],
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
