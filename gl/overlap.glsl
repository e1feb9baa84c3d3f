{#
Goes around a shader whose `main` is now called `body`, in place of the barrier before it. overlap.py has the method.

A group's first thread waits and counts for it. The fence before the count covers the stores of the other threads too,
as they have passed the barrier.
-#}
layout(std430, binding = 0) writeonly buffer Alarm { uint alarm; };
struct Counter { uint finished, groups, is_last; };
layout(std430, binding = 1) coherent volatile buffer Counters { Counter before; uint spacing[{{ spacing }}]; Counter own; };

void main() {
    if (THREAD == 0) {
        uint groups = before.groups;
        int polls = 0;
        while (before.finished < groups && polls < {{ most_polls }}) polls++;
        if (polls == {{ most_polls }}) alarm = 1u;
        groupMemoryBarrier();
    }
    barrier();
    body();
    barrier();
    if (THREAD == 0) {
        memoryBarrierBuffer();
        // Once every group has ended its wait, the last one clears the count for the next run.
        if (atomicAdd(own.finished, 1u) + 1u == own.groups) {
            before.finished = 0u;
            if (own.is_last != 0u) own.finished = 0u;
        }
    }
}
