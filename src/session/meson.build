uses = ['base']
needs = [dependency('libzstd'), deflate, math]
names = ['block', 'codec', 'place', 'read_ahead', 'reader', 'redating', 'retention', 'store',
         'survey', 'window', 'writer']
