import org.apache.commons.configuration2.BaseConfiguration;
import org.apache.commons.configuration2.event.ConfigurationEvent;
import org.apache.commons.configuration2.event.EventListener;

/** Each session follows a shared Commons Configuration, and never stops. The twin's sessions do. */
public final class Tenants {
    private static final BaseConfiguration SETTINGS = new BaseConfiguration();

    private static final class Session implements EventListener<ConfigurationEvent> {
        private final byte[] state = new byte[4096];

        @Override
        public void onEvent(ConfigurationEvent event) {
            state[0]++;
        }
    }

    public static void main(String[] args) throws Exception {
        Steps.run(() -> {
            for (int i = 0; i < 400; i++) {
                Session session = new Session();
                SETTINGS.addEventListener(ConfigurationEvent.ANY, session);
                if (Steps.fixed(args)) {
                    SETTINGS.removeEventListener(ConfigurationEvent.ANY, session);
                }
            }
        });
    }
}
