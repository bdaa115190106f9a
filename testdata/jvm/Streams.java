import java.lang.reflect.Field;
import sun.misc.Unsafe;

/**
 * Uncommitted bytes. Writes to a few hot keys collect in a write batch in native memory. Commits
 * are skipped during a rebalance that never ends, so the process grows while the heap stays flat.
 * The twin processes nothing while it is over its limit.
 */
public final class Streams {
    private static final int RECORDS_PER_STEP = 4096;
    private static final long LIMIT_BYTES = 4 << 20;

    /** As with RocksDB's batch, the heap sees only a handle. Its chunks are linked natively. */
    static final class WriteBatch {
        private static final Unsafe UNSAFE = unsafe();
        private long nativeHandle;

        void put(byte[] value) {
            long chunk = UNSAFE.allocateMemory(Long.BYTES + value.length);
            UNSAFE.putLong(chunk, nativeHandle);
            UNSAFE.copyMemory(value, Unsafe.ARRAY_BYTE_BASE_OFFSET, null, chunk + Long.BYTES, value.length);
            nativeHandle = chunk;
        }

        void clear() {
            while (nativeHandle != 0) {
                long next = UNSAFE.getLong(nativeHandle);
                UNSAFE.freeMemory(nativeHandle);
                nativeHandle = next;
            }
        }

        private static Unsafe unsafe() {
            try {
                Field field = Unsafe.class.getDeclaredField("theUnsafe");
                field.setAccessible(true);
                return (Unsafe) field.get(null);
            } catch (ReflectiveOperationException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static final class StateStore {
        final WriteBatch batch = new WriteBatch();
        long uncommittedBytes;

        void put(byte[] value) {
            batch.put(value);
            uncommittedBytes += value.length;
        }

        void commit() {
            batch.clear();
            uncommittedBytes = 0;
        }
    }

    private final StateStore store = new StateStore();
    private final boolean fixed;
    private boolean rebalancing;
    private long polledRecords;

    private Streams(boolean fixed) {
        this.fixed = fixed;
    }

    private void step() {
        for (int i = 0; i < RECORDS_PER_STEP; i++) {
            polledRecords++;
            if (store.uncommittedBytes > LIMIT_BYTES && !rebalancing) {
                store.commit();
                rebalancing = true;
            }
            if (!fixed || store.uncommittedBytes <= LIMIT_BYTES) {
                store.put(Steps.bytes(8192));
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Steps.run(new Streams(Steps.fixed(args))::step);
    }
}
