uses = ['base', 'event', 'profile', 'annotate']
needs = []
names = ['annotated', 'branch_list', 'breakdown', 'classic', 'comparison', 'counts', 'event_list',
         'gate_report', 'gmon', 'grid', 'heap_summary', 'image_summary', 'json', 'longest_list', 'memory_json',
         'memory_report', 'snippets', 'stack_list', 'stats', 'symbol_list', 'time_list',
         'topdown_list', 'topdown_parts', 'view', 'waker_list', 'xml', 'xml_preamble', 'xml_writer']
