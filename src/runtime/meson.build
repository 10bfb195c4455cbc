uses = ['base', 'image', 'jit', 'unwind', 'session']
needs = []
names = ['access', 'beam', 'coreclr', 'cpython', 'exports', 'functions', 'hotspot', 'memory',
         'process', 'runtime', 'v8', 'walker']
