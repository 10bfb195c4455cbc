uses = ['base', 'unwind', 'runtime', 'load', 'track']
needs = []
names = ['code_cache', 'generated_rules', 'language_frames', 'resolver', 'stack_builder']
