uses = ['base', 'jit', 'unwind', 'runtime', 'event', 'session', 'load', 'track', 'emit', 'pipeline', 'driver',
        'heap']
needs = [math, threads]
names = ['attrs', 'backup_samples', 'buffer_sizes', 'cgroup', 'cgroup_members', 'clock', 'command',
         'command_lines', 'counting', 'cpu_accounts', 'cpu_timers', 'descendants', 'detachments',
         'duplicate_filter', 'event_layout', 'event_totals', 'heap_source', 'heap_tasks', 'hotplug',
         'last_exits', 'late_readers', 'live_sources', 'method', 'naming_pace', 'offcpu_accounts',
         'offcpu_look', 'offcpu_sampler', 'offcpu_stack', 'open_events', 'outcome', 'proc_probe',
         'process_attach', 'process_choice', 'process_list', 'process_origin', 'process_reader',
         'process_set', 'procfs', 'recorder', 'ring', 'ring_merge', 'ring_set', 'run_header',
         'sampler', 'sequence_thread', 'signals', 'sleepers', 'stack_extension', 'switch_follower',
         'target', 'task_filter', 'task_watch', 'termination', 'thread_account', 'translator',
         'usage_meter', 'wall_source']
