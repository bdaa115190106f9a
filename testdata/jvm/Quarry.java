import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Native growth under neutral names: a list keeps every direct byte buffer that it is given.
 * The twin reuses eight of them.
 */
public final class Quarry {
    private static final int SLABS_PER_STEP = 64;
    private static final int SLAB_BYTES = 256 << 10;

    private final List<ByteBuffer> slabs = new ArrayList<>();
    private final boolean fixed;

    private Quarry(boolean fixed) {
        this.fixed = fixed;
    }

    private void step() {
        for (int i = 0; i < SLABS_PER_STEP; i++) {
            ByteBuffer slab = fixed && slabs.size() == 8 ? slabs.remove(0) : ByteBuffer.allocateDirect(SLAB_BYTES);
            slabs.add(slab.clear().put(Steps.bytes(SLAB_BYTES)));
        }
    }

    public static void main(String[] args) throws Exception {
        Steps.run(new Quarry(Steps.fixed(args))::step);
    }
}
