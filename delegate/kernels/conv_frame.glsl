// A tail reads the convolution's results from the frame: a rectangle of pixels in shared memory.
const int FRAME_COLUMN = {{ layout.tiling.slices }}, FRAME_ROW = {{ layout.frame_width }} * FRAME_COLUMN;

int frame_index(ivec2 at, int s) {
    return {{ layout.frame_at }} + (at.x - frame.x) * FRAME_ROW + (at.y - frame.y) * FRAME_COLUMN + s - first_slice;
}
