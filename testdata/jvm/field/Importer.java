import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;

/** An H2 transaction rewrites the same rows, and is never committed. The twin commits each step. */
public final class Importer {
    public static void main(String[] args) throws Exception {
        Connection db = DriverManager.getConnection("jdbc:h2:mem:stock");
        db.createStatement().execute("create table stock(id int primary key, body varbinary(4096))");
        db.setAutoCommit(false);
        PreparedStatement merge = db.prepareStatement("merge into stock values(?, ?)");
        Steps.run(() -> {
            for (int id = 0; id < 1000; id++) {
                merge.setInt(1, id);
                merge.setBytes(2, Steps.bytes(2000));
                merge.execute();
            }
            if (Steps.fixed(args)) {
                db.commit();
            }
        });
    }
}
