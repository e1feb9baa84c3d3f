// The part of the library whose functions mix the lanes of a slice, which is a box, a point or a row of a matrix.

vec4 first_lanes(vec4 a, vec4 b, vec4 c) { return vec4(a.x, b.x, c.x, 0); }

vec4 ordered_corners(vec4 box) { return vec4(min(box.xy, box.zw), max(box.xy, box.zw)); }

// SSD's code is the offset of the centre and the logarithm of the size, both relative to the anchor's size.
vec4 decoded_box(vec4 code, vec4 anchor) {
    return (code.xy * anchor.zw + anchor.xy).xyxy + (exp(code.zw) * anchor.zw).xyxy * vec4(-0.5, -0.5, 0.5, 0.5);
}

// A line of no length has the angle 0.
vec4 direction(vec4 line) {
    vec4 size = hypotenuse(line.xxxx, line.yyyy);
    return size.x == 0.0 ? vec4(1, 0, 0, 0) : line / size;
}

vec4 combination(vec4 factors, vec4 a, vec4 b) { return factors.x * a + factors.y * b; }

// The coordinates of a point along two axes, which are in `xy` and `zw`.
vec4 turned(vec4 point, vec4 axes) { return vec4(point.xy * mat2(axes), point.zw); }

// How far a point lies along two axes, and along their opposites.
vec4 reaches(vec4 point, vec4 axes) { return turned(point, axes).xyxy * vec4(1, 1, -1, -1); }

vec4 extent(vec4 sides) { return (sides.xy + sides.zw).xyxy; }

// The size of a pixel of the crop, and then the crop's first corner.
vec4 crop_placement(vec4 sides, vec4 size, vec4 pixels) {
    return vec4(size.xy / pixels.xy, 0.5 * (sides.xy - sides.zw - size.xy));
}

vec4 crop_row(vec4 row, vec4 placement) { return vec4(row.xy * placement.xy, row.z, dot(row.xy, placement.zw) + row.w); }

vec4 transformed_point(vec4 point, vec4 across, vec4 down) {
    return vec4(dot(across.xy, point.xy) + across.w, dot(down.xy, point.xy) + down.w, point.zw);
}
