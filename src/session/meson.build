uses = ['base']
needs = [dependency('libzstd'), deflate]
names = ['block', 'codec', 'place', 'read_ahead', 'reader', 'retention', 'store', 'writer']
