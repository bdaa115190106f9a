import java.nio.file.Files;
import java.util.HexFormat;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.StringField;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.store.FSDirectory;

/** A Lucene writer has a buffer larger than the heap, and is never committed. The twin commits each step. */
public final class Indexer {
    private final IndexWriter index = new IndexWriter(FSDirectory.open(Files.createTempDirectory("index")),
        new IndexWriterConfig(new StandardAnalyzer()).setRAMBufferSizeMB(1900));

    private Indexer() throws Exception {}

    public static void main(String[] args) throws Exception {
        Indexer indexer = new Indexer();
        Steps.run(() -> {
            for (int i = 0; i < 8000; i++) {
                Document document = new Document();
                document.add(new StringField("digest", HexFormat.of().formatHex(Steps.bytes(100)), Field.Store.NO));
                indexer.index.addDocument(document);
            }
            if (Steps.fixed(args)) {
                indexer.index.commit();
            }
        });
    }
}
