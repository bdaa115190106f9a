import org.apache.commons.pool2.BasePooledObjectFactory;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.impl.DefaultPooledObject;
import org.apache.commons.pool2.impl.GenericObjectPool;

/** Objects are borrowed from a Commons Pool without a limit, and half never come back. The twin returns all. */
public final class Parsers {
    private final GenericObjectPool<byte[]> scratch = new GenericObjectPool<>(new BasePooledObjectFactory<>() {
        @Override
        public byte[] create() {
            return new byte[8192];
        }

        @Override
        public PooledObject<byte[]> wrap(byte[] buffer) {
            return new DefaultPooledObject<>(buffer);
        }
    });

    public static void main(String[] args) throws Exception {
        Parsers parsers = new Parsers();
        parsers.scratch.setMaxTotal(-1);
        Steps.run(() -> {
            for (int i = 0; i < 400; i++) {
                byte[] buffer = parsers.scratch.borrowObject();
                if (i % 2 == 0 || Steps.fixed(args)) {
                    parsers.scratch.returnObject(buffer);
                }
            }
        });
    }
}
