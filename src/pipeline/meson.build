uses = ['base', 'load', 'track', 'resolve', 'emit']
needs = [threads]
names = ['backlog', 'emit_thread', 'pipeline', 'resolver_pool']
