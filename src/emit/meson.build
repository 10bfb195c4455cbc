uses = ['base', 'image', 'session', 'load', 'track']
needs = []
names = ['bpf_code', 'emitter', 'function_names', 'generated_frames', 'kernel_map',
         'kernel_stack', 'record_interner', 'segment_rotator']
