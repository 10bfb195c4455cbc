uses = ['base']
needs = [dependency('libzstd'), deflate]
names = ['block', 'codec', 'read_ahead', 'reader', 'retention', 'store', 'writer']
