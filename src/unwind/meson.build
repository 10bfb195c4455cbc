uses = ['image']
needs = []
names = ['arch', 'arm64', 'expression', 'frame_pointer', 'inference', 'power', 'rule', 'table',
         'walk', 'x86', 'x86_decode']
