{#
Follows a shader whose `main` is now called `body`, and takes the place of the barrier before it. See overlap.py.

A work group's first thread does the waiting and the counting. Its fence covers the stores of the other threads too, as
they have passed the barrier. The uniform holds where this phase's counter lies, where that of the phase before does
(negative if there is none), and what the dispatch's first group adds to the counter.
-#}
layout(std430, binding = 0) writeonly buffer Alarm { uint alarm; };
layout(std430, binding = 1) coherent volatile buffer Counters { uint counters[]; };
#define OWN counters[{{ uniforms }}.x]
#define BEFORE counters[{{ uniforms }}.y]

void main() {
    if (THREAD == 0 && {{ uniforms }}.y >= 0) {
        // This phase cannot end without this group, so its counter tells how many runs there have been before.
        uint this_run = (OWN + (1u << {{ run_bits }})) >> {{ run_bits }};
        int polls = 0;
        while (BEFORE >> {{ run_bits }} != this_run && polls < {{ most_polls }}) polls++;
        if (polls == {{ most_polls }}) alarm = 1u;
        groupMemoryBarrier();
    }
    barrier();
    body();
    barrier();
    if (THREAD == 0) {
        memoryBarrierBuffer();
        atomicAdd(OWN, gl_WorkGroupID.x == 0u ? uint({{ uniforms }}.z) : 1u);
    }
}
