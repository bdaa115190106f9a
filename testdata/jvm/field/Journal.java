import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Uncommitted bytes in a list of direct buffers, with a counter beside it. The twin commits each step. */
public final class Journal {
    private static final int PAGE_BYTES = 64 << 10;

    private final List<ByteBuffer> pages = new ArrayList<>();
    private long uncommittedBytes;

    private void step(boolean fixed) {
        if (fixed) {
            pages.clear();
            uncommittedBytes = 0;
        }
        for (int i = 0; i < 64; i++) {
            pages.add(ByteBuffer.allocateDirect(PAGE_BYTES));
            uncommittedBytes += PAGE_BYTES;
        }
    }

    public static void main(String[] args) throws Exception {
        Journal journal = new Journal();
        Steps.run(() -> journal.step(Steps.fixed(args)));
    }
}
