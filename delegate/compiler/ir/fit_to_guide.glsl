{# By elimination: a determinant would cancel to nothing where the three channels vary together, as in a grey area. -#}
vec4 mean = {{ means }}(i0, i1, i2, 0);
vec3 right = {{ means }}(i0, i1, i2, 1).rgb - mean.rgb * mean.a;
vec3 diagonal = {{ means }}(i0, i1, i2, 2).rgb - mean.rgb * mean.rgb;
vec3 beside = {{ means }}(i0, i1, i2, 3).rgb - mean.rgb * mean.gbr;
vec2 factors = beside.xz / diagonal.x;
diagonal.yz -= factors * beside.xz;
right.yz -= factors * right.x;
float between = beside.y - factors.x * beside.z, factor = between / diagonal.y;
vec4 v;
v.b = (right.z - factor * right.y) / (diagonal.z - factor * between);
v.g = right.y / diagonal.y - factor * v.b;
v.r = right.x / diagonal.x - dot(factors, v.gb);
v.a = mean.a - dot(v.rgb, mean.rgb);
