uses = ['base', 'image']
needs = []
names = ['arch', 'arm64', 'arm64_inference', 'expression', 'frame_pointer', 'go_rules', 'implied',
         'power', 'rule', 'site', 'stated_block', 'table', 'walk', 'x86', 'x86_decode',
         'x86_inference']
