// How the simulation headers stop on a fault. Leeboard reads this line to name the layer.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#ifdef LEEBOARD_SANITIZE
extern "C" void __sanitizer_print_stack_trace();
#endif

namespace sim {

[[noreturn]] inline void fault(const char *subject, const char *problem, const char *file,
                               int line) {
    fprintf(stderr, "%s:%d: fault: %s: %s\n", file, line, subject, problem);
#ifdef LEEBOARD_SANITIZE
    __sanitizer_print_stack_trace();
#endif
    _Exit(1);
}

}  // namespace sim
