{# Gives each thread its result, and its part among the threads that share that. #}
    // Neighbouring threads read neighbouring memory.
% if is_in_a_row
    const int APART = 1;
    int part = rem(THREAD, {{ split }}), result = GROUP * {{ results }} + quot(THREAD, {{ split }});
% else
    const int APART = {{ results }};
    int part = quot(THREAD, {{ results }}), result = GROUP * {{ results }} + rem(THREAD, {{ results }});
% endif
    bool wanted = result < {{ count }};
    result = min(result, {{ count - 1 }});
