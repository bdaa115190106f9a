import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;

/** SQLite statements are run and never closed, each with its program in native memory. The twin closes them. */
public final class Lookups {
    private final Connection db = DriverManager.getConnection("jdbc:sqlite::memory:");

    private Lookups() throws Exception {}

    public static void main(String[] args) throws Exception {
        Lookups lookups = new Lookups();
        Steps.run(() -> {
            for (int i = 0; i < 500; i++) {
                PreparedStatement query = lookups.db.prepareStatement("select ?, '" + "x".repeat(8000) + "'");
                query.setInt(1, i);
                query.executeQuery().next();
                if (Steps.fixed(args)) {
                    query.close();
                }
            }
        });
    }
}
