uses = ['base', 'image', 'jit', 'unwind', 'session']
needs = []
names = ['beam', 'coreclr', 'cpython', 'hotspot', 'runtime', 'v8']
