uses = ['base', 'image', 'event', 'session']
needs = [math]
names = ['accesses', 'address_counts', 'arcs', 'balance', 'binaries', 'branches', 'builder',
         'call_costs', 'call_graph', 'call_tree', 'caveat_lines', 'caveats', 'columns',
         'comparison_caveats', 'comparison_terms', 'contention', 'data_source', 'dictionary',
         'difference', 'distributions', 'early_lines', 'emptiness', 'entries', 'evidence',
         'frame_caveats', 'frame_choice', 'frame_merging', 'gate', 'generated', 'groups',
         'heap_block', 'heap_builder', 'heap_caveats', 'heap_curve', 'heap_peak', 'heap_replay',
         'heap_totals', 'idle_threads', 'intervals', 'joint_error', 'kernel_frames',
         'language_blame', 'language_caveats', 'line_charge', 'line_reading', 'loading', 'longest',
         'missing_caveats', 'name_pattern', 'naming', 'neighbours', 'order', 'origins', 'ownership',
         'path_filter', 'places', 'preemption', 'profile', 'quality', 'query', 'ratios',
         'recorded_build', 'recorded_text', 'recording', 'remedies', 'row_list', 'run_advice',
         'run_noise', 'sample_details', 'selection', 'series', 'session_paths', 'slice',
         'source_pairing', 'stack_paths', 'summary', 'summing', 'table', 'tally_table', 'time_rows',
         'timed_samples', 'topdown', 'verdict', 'waits', 'wake_sources', 'wakers', 'weights']
