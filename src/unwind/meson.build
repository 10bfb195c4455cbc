uses = ['image']
needs = []
names = ['arch', 'arm64', 'expression', 'frame_pointer', 'power', 'rule', 'table', 'walk',
         'x86']
