uses = ['base', 'jit', 'unwind']
needs = []
names = ['beam', 'coreclr', 'cpython', 'hotspot', 'runtime', 'v8']
