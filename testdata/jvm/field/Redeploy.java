import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.logging.LogManager;
import org.apache.catalina.Context;
import org.apache.catalina.Lifecycle;
import org.apache.catalina.startup.Tomcat;

/**
 * Tomcat reloads the web application Shop three times a step. With -timer the application leaves a
 * Timer running, and otherwise a ThreadLocal set on the thread that loads it. The twin tidies up.
 */
public final class Redeploy {
    public static void main(String[] args) throws Exception {
        LogManager.getLogManager().reset();
        System.setProperty("shop.args", String.join(" ", args));
        Path base = Files.createTempDirectory("tomcat");
        Path classes = Files.createDirectories(base.resolve("shop/WEB-INF/classes"));
        for (String name : new String[] {"Shop", "Shop$Visit", "Shop$Refresh"}) {
            try (InputStream in = Redeploy.class.getResourceAsStream(name + ".class")) {
                Files.copy(in, classes.resolve(name + ".class"));
            }
        }
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(base.toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context shop = tomcat.addContext("", base.resolve("shop").toString());
        shop.addLifecycleListener(event -> {
            if (event.getType().equals(Lifecycle.BEFORE_START_EVENT)) {
                Tomcat.addServlet(shop, "shop", "Shop").setLoadOnStartup(1);
                shop.addServletMappingDecoded("/", "shop");
            }
        });
        tomcat.start();
        URI home = URI.create("http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + "/");
        Steps.run(() -> {
            for (int i = 0; i < 3; i++) {
                shop.reload();
                try (InputStream page = home.toURL().openStream()) {
                    page.readAllBytes();
                }
            }
        });
    }
}
