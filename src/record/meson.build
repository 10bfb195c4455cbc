uses = ['event', 'track']
needs = [threads]
names = ['backlog', 'cgroup', 'clock', 'command', 'counting', 'hotplug', 'jit_files', 'preface', 'procfs',
         'recorder', 'ring', 'ring_set', 'sampler', 'scout', 'signals', 'target']

commands += {'ocount': ['runner'], 'operf': ['runner']}
