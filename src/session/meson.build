uses = ['base']
needs = [dependency('libzstd'), deflate, math]
names = ['block', 'codec', 'read_ahead', 'reader', 'retention', 'store', 'writer']
