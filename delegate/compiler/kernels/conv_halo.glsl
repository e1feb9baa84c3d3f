// The epilogue's window reads the convolution's results from shared memory: a tile with its halo, from pixel `halo`.
const int HALO_COLUMN = {{ layout.tiling.slices }}, HALO_ROW = {{ layout.halo_width }} * HALO_COLUMN;
// Where the first tap lies of the result that is being computed.
int window_start;

int halo_index(ivec2 at, int s) {
    return {{ layout.halo_at }} + (at.x - halo.x) * HALO_ROW + (at.y - halo.y) * HALO_COLUMN + s - first_slice;
}
