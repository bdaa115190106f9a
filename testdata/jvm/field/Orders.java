import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerService;

/** An embedded ActiveMQ broker has a queue without a consumer. The twin has one. */
public final class Orders {
    private static final BrokerService BROKER = new BrokerService();

    public static void main(String[] args) throws Exception {
        BROKER.setPersistent(false);
        BROKER.setUseJmx(false);
        BROKER.start();
        Connection connection = new ActiveMQConnectionFactory("vm://localhost?create=false").createConnection();
        connection.start();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(session.createQueue("orders"));
        MessageConsumer consumer = Steps.fixed(args) ? session.createConsumer(session.createQueue("orders")) : null;
        Steps.run(() -> {
            for (int i = 0; i < 600; i++) {
                BytesMessage order = session.createBytesMessage();
                order.writeBytes(Steps.bytes(3000));
                producer.send(order);
                if (consumer != null) {
                    consumer.receive();
                }
            }
        });
    }
}
