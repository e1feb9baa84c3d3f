// Weights that are computed, or that other dispatches read too, are not packed for this tiling.
% set depth = conv.source.slices
vec4 {{ name }}(int block, int lane, int position) {
    int k = quot(position, {{ slices }}), n = rem(position, {{ slices }});
    int tap = quot(k, {{ depth }}), channel = rem(k, {{ depth }}) * 4 + lane;
    int s = min(rem(block, {{ blocks }}) * {{ slices }} + n, {{ conv.slices - 1 }});
    bool exists = tap < {{ conv.taps }} && channel < {{ conv.source.channels }};
    tap = min(tap, {{ conv.taps - 1 }});
    channel = min(channel, {{ conv.source.channels - 1 }});
    int row = quot(tap, {{ conv.columns.size }}), column = rem(tap, {{ conv.columns.size }});
    return keep({{ read }}(quot(block, {{ blocks }}), row, column, channel, s), exists);
}
