uses = ['base', 'image', 'jit', 'unwind', 'session']
needs = []
names = ['access', 'accessor', 'allowance', 'beam', 'coreclr', 'cpython', 'exports', 'functions',
         'hotspot', 'instruction_arm64', 'instruction_x86', 'known_code', 'memory',
         'native_function', 'notes', 'perl', 'php', 'process', 'ruby', 'runs', 'runtime', 'v8',
         'walker']
