uses = ['image']
needs = []
names = ['arch', 'arm64', 'expression', 'frame_pointer', 'go_rules', 'inference', 'power', 
         'rule', 'table', 'walk', 'x86', 'x86_decode']
