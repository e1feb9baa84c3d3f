// Weights that are computed, as in a product of two activations, cannot be packed ahead of time.
% set slices = conv.source.slices
vec4 weight(int block, int lane, int position) {
    int step = quot(position, {{ layout.tiling.slices }}), n = rem(position, {{ layout.tiling.slices }});
    int tap = quot(step, {{ slices }}), channel = rem(step, {{ slices }}) * 4 + lane;
    int s = min(rem(block, {{ layout.blocks }}) * {{ layout.tiling.slices }} + n, {{ conv.slices - 1 }});
    bool exists = tap < {{ conv.taps }} && channel < {{ conv.source.channels }};
    tap = min(tap, {{ conv.taps - 1 }});
    channel = min(channel, {{ conv.source.channels - 1 }});
    int row = quot(tap, {{ conv.columns.size }}), column = rem(tap, {{ conv.columns.size }});
    return keep({{ read }}(quot(block, {{ layout.blocks }}), row, column, channel, s), exists);
}
