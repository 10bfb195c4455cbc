uses = ['base', 'unwind', 'load', 'track']
needs = []
names = ['code_cache', 'generated_rules', 'resolver', 'stack_builder']
