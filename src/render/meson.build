uses = ['base', 'event', 'profile', 'annotate']
needs = []
names = ['annotated', 'breakdown', 'classic', 'comparison', 'counts', 'event_list', 'gmon', 'grid',
         'image_summary', 'json', 'snippets', 'stack_list', 'stats', 'symbol_list', 'view', 'xml',
         'xml_preamble', 'xml_writer']

commands += {
  'opannotate': ['default_directory', 'judgement', 'reader'],
  'opgprof': ['default_directory', 'judgement', 'reader'],
  'ophelp': [],
  'opreport': ['default_directory', 'judgement', 'reader', 'report_options'],
}
