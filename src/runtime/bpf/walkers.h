/* The walkers that the driver has. WALKERS_THAT_STEP(apply) expands to apply(NAME, ID) for each
 * that crosses generated code, and WALKERS_THAT_CAPTURE(apply) for each whose frames are on the
 * heap. */
#pragma once

#include "cpython.h"
#include "hotspot.h"
#include "perl.h"
#include "php.h"
#include "ruby.h"
#include "v8.h"

#define WALKERS_THAT_STEP(apply) \
    apply(hotspot, RUNTIME_HOTSPOT) apply(v8, RUNTIME_V8) apply(ruby, RUNTIME_RUBY)
#define WALKERS_THAT_CAPTURE(apply)                                                   \
    apply(cpython, RUNTIME_CPYTHON) apply(ruby, RUNTIME_RUBY) apply(php, RUNTIME_PHP) \
        apply(perl, RUNTIME_PERL)
