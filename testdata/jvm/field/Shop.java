import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Timer;
import java.util.TimerTask;

/** The web application of Redeploy. Each loaded copy has a catalogue of 1 MiB. */
public final class Shop extends HttpServlet {
    private static final byte[] CATALOGUE = new byte[1 << 20];
    private static final ThreadLocal<Visit> CURRENT = new ThreadLocal<>();
    private static final String ARGS = System.getProperty("shop.args");

    private Timer timer;

    static final class Visit {}

    static final class Refresh extends TimerTask {
        @Override
        public void run() {
            CATALOGUE[0]++;
        }
    }

    @Override
    public void init() {
        if (ARGS.contains("-timer")) {
            timer = new Timer(true);
            timer.schedule(new Refresh(), 60_000, 60_000);
        } else {
            CURRENT.set(new Visit());
        }
        if (ARGS.contains("-fixed")) {
            CURRENT.remove();
        }
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        response.getWriter().print(CATALOGUE.length);
    }

    @Override
    public void destroy() {
        if (timer != null && ARGS.contains("-fixed")) {
            timer.cancel();
        }
    }
}
