import java.nio.file.Files;
import java.util.Arrays;
import org.rocksdb.AbstractWriteBatch;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.WriteBatch;
import org.rocksdb.WriteBatchWithIndex;
import org.rocksdb.WriteOptions;

/**
 * Uncommitted bytes in RocksDB, under a neutral name and with no counter: hot keys are put into a
 * batch that is never written. With -indexed it is a WriteBatchWithIndex. The twin writes each step.
 */
public final class Ledger {
    private final Options options = new Options().setCreateIfMissing(true).setWriteBufferSize(4 << 20);
    private final WriteOptions writeOptions = new WriteOptions().setDisableWAL(true);
    private final byte[] value = Steps.bytes(4096);
    private final RocksDB db;
    private final AbstractWriteBatch staged;

    private Ledger(boolean indexed) throws Exception {
        db = RocksDB.open(options, Files.createTempDirectory("ledger").toString());
        staged = indexed ? new WriteBatchWithIndex(true) : new WriteBatch();
    }

    private void step(boolean fixed) throws Exception {
        for (int i = 0; i < 3000; i++) {
            staged.put(("key" + i % 100).getBytes(), value);
        }
        if (fixed) {
            db.write(writeOptions, staged.getWriteBatch());
            staged.clear();
        }
    }

    public static void main(String[] args) throws Exception {
        RocksDB.loadLibrary();
        Ledger ledger = new Ledger(Arrays.asList(args).contains("-indexed"));
        Steps.run(() -> ledger.step(Steps.fixed(args)));
    }
}
