void main() {
    item = {{ block[0] }}, slice = {{ block[3] }};
    ivec2 corner = ivec2({{ block[2] }} * {{ columns }}, {{ block[1] }} * {{ rows }});
% for tile, read in fills
    for (int i = THREAD; i < {{ tile.rows * tile.columns }}; i += {{ threads }}) {
        int y = corner.y + quot(i, {{ tile.columns }}) + ({{ tile.reach.top }});
        int x = corner.x + rem(i, {{ tile.columns }}) + ({{ tile.reach.left }});
        {{ tile.value.vector_type }} v = {{ read }};
%   for lane in range(tile.floats)
        {{ tile.name }}[i + {{ lane * tile.rows * tile.columns }}] = v[{{ lane }}];
%   else
        {{ tile.name }}[i] = v;
%   endfor
    }
% endfor
% if fills
    BARRIER;
% endif
    {#- The bound is opaque so that the driver compiles the pixel's code once. #}
    for (int row = quot(THREAD, {{ columns }}); row < opaque({{ rows }}); row += {{ threads // columns }}) {
        within = ivec2(rem(THREAD, {{ columns }}), row), here = corner + within;
        if (here.y < {{ height }} && here.x < {{ width }}) finish(item, here.y, here.x, slice, true);
    }
}
