import java.util.HashMap;
import java.util.Map;
import java.util.zip.Deflater;

/** Each session gets a Deflater, which is kept and never ended. The twin ends and drops it. */
public final class Packer {
    private final Map<Integer, Deflater> sessions = new HashMap<>();
    private int next;

    private void step(boolean fixed) {
        for (int i = 0; i < 40; i++) {
            Deflater deflater = new Deflater();
            sessions.put(next, deflater);
            deflater.setInput(Steps.bytes(1024));
            deflater.deflate(new byte[2048], 0, 2048, Deflater.SYNC_FLUSH);
            if (fixed) {
                sessions.remove(next).end();
            }
            next++;
        }
    }

    public static void main(String[] args) throws Exception {
        Packer packer = new Packer();
        Steps.run(() -> packer.step(Steps.fixed(args)));
    }
}
