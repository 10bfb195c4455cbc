uses = ['base', 'image', 'session']
needs = [math]
names = ['address_counts', 'balance', 'binaries', 'builder', 'call_costs', 'call_graph',
         'call_tree', 'caveats', 'columns', 'dictionary', 'difference', 'entries', 'frame_caveats',
         'frame_choice', 'frame_merging', 'generated', 'groups', 'joint_error', 'language_blame',
         'language_caveats', 'line_reading', 'missing_caveats', 'naming', 'neighbours', 'order',
         'ownership', 'places',
         'preemption', 'profile', 'quality', 'query', 'recorded_build', 'recorded_text',
         'recording', 'row_list', 'selection', 'session_paths', 'slice', 'source_pairing',
         'summary', 'summing', 'table', 'timed_samples', 'verdict', 'weights']
