import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Arrays;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;

/** Takes tweets on a port of the loopback interface, and prints rows: OnSocket PORT THRESHOLD WINDOW_SECONDS. */
public final class OnSocket {
    public static void main(String[] arguments) throws Exception {
        StreamExecutionEnvironment flink = HotWords.environment();
        HotWords.rows(flink.addSource(new Blocks(Integer.parseInt(arguments[0]))), arguments[1], arguments[2]).print().setParallelism(1);
        flink.execute();
    }

    /** Flink's own socket source makes a string of each line, and is several times slower. */
    static final class Blocks implements SourceFunction<byte[]> {
        private final int port;

        Blocks(int port) {
            this.port = port;
        }

        @Override
        public void run(SourceContext<byte[]> blocks) throws IOException {
            try (ServerSocket server = new ServerSocket(port, 1, InetAddress.getLoopbackAddress());
                    InputStream input = server.accept().getInputStream()) {
                byte[] bytes = new byte[1 << 16];
                for (int filled = 0, count; (count = input.read(bytes, filled, bytes.length - filled)) > 0; ) {
                    filled += count;
                    int end = filled;
                    while (end > 0 && bytes[end - 1] != '\n') {
                        end--;
                    }
                    blocks.collect(Arrays.copyOf(bytes, end));
                    filled -= end;
                    System.arraycopy(bytes, end, bytes, 0, filled);
                }
            }
        }

        @Override
        public void cancel() {}
    }
}
