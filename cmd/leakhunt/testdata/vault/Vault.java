import java.net.*;
import java.nio.channels.SocketChannel;
import java.util.*;

/** Keeps its first argument, a secret, in every place where a program can. With -Dgrow=true it leaks. Ends with its input. */
public class Vault {
    static final class Item {
        String text;
        byte[] bytes;
        char[] chars;
        long inline;
        Throwable error;
        Object socket;
        byte[] pad = new byte[8 << 10];
    }

    static final Map<String, Item> items = new HashMap<>();
    static ServerSocket listener;
    static final ThreadLocal<String> local = new ThreadLocal<>();

    public static void main(String[] args) throws Exception {
        String secret = args[0];
        Thread.currentThread().setName(secret);
        System.setProperty(secret, secret);
        local.set(secret);
        for (int i = 0; i < 500; i++) {
            add(secret);
        }
        listener = new ServerSocket(0, 10, InetAddress.getByName("127.0.0.1"));
        items.get(secret + 0).socket = new Socket(listener.getInetAddress(), listener.getLocalPort());
        items.get(secret + 1).socket = SocketChannel.open(listener.getLocalSocketAddress());
        System.out.println("127.0.0.1:" + listener.getLocalPort());
        while (Boolean.getBoolean("grow") && items.size() < 20_000) {
            add(secret);
            Thread.sleep(5);
        }
        System.in.read();
    }

    static void add(String secret) {
        Item item = new Item();
        item.text = secret + "!";
        item.bytes = secret.getBytes();
        item.chars = secret.toCharArray();
        item.inline = java.nio.ByteBuffer.wrap(item.bytes).getLong();
        item.error = new Exception(secret);
        items.put(secret + items.size(), item);
    }
}
