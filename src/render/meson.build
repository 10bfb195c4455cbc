uses = ['base', 'event', 'profile', 'annotate']
needs = []
names = ['annotated', 'breakdown', 'classic', 'comparison', 'counts', 'event_list', 'gmon', 'grid',
         'image_summary', 'json', 'snippets', 'stack_list', 'stats', 'symbol_list', 'view', 'xml',
         'xml_preamble', 'xml_writer']

commands += {
  'opannotate': ['default_directory', 'reader'],
  'opgprof': ['default_directory', 'reader'],
  'ophelp': [],
  'opreport': ['default_directory', 'reader', 'report_options'],
}
