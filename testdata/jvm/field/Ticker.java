import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioSocketChannel;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Netty writes to a peer that does not read, without asking isWritable. The twin's peer reads. */
public final class Ticker {
    private static final int QUOTES = 3000;
    private static final byte[] QUOTE = Steps.bytes(4096);

    private final Channel channel;
    private final Socket peer;

    private Ticker() throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            channel = new Bootstrap().group(new NioEventLoopGroup(1)).channel(NioSocketChannel.class)
                .handler(new ChannelInboundHandlerAdapter()).connect(server.getLocalSocketAddress()).sync().channel();
            peer = server.accept();
        }
    }

    private void step(boolean fixed) throws Exception {
        channel.eventLoop().submit(() -> {
            for (int i = 0; i < QUOTES; i++) {
                channel.writeAndFlush(channel.alloc().buffer(QUOTE.length).writeBytes(QUOTE));
            }
        }).sync();
        if (fixed) {
            peer.getInputStream().skipNBytes((long) QUOTES * QUOTE.length);
        }
    }

    public static void main(String[] args) throws Exception {
        Ticker ticker = new Ticker();
        Steps.run(() -> ticker.step(Steps.fixed(args)));
    }
}
