uses = ['base', 'image', 'jit', 'unwind', 'session']
needs = []
names = ['access', 'allowance', 'beam', 'coreclr', 'cpython', 'exports', 'functions', 'hotspot',
         'memory', 'process', 'runtime', 'v8', 'walker']
