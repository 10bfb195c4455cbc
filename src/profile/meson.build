uses = ['base', 'image', 'session']
needs = [math]
names = ['address_counts', 'binaries', 'builder', 'call_costs', 'call_graph', 'call_tree',
         'columns', 'dictionary', 'difference', 'entries', 'frame_merging', 'generated', 'groups',
         'line_reading', 'naming', 'neighbours', 'order', 'places', 'preemption', 'profile',
         'quality', 'query', 'recorded_build',
         'recorded_text', 'row_list', 'selection', 'slice', 'summary', 'summing', 'table',
         'timed_samples', 'weights']
