import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;

/** Reads orders from a port of the loopback interface, and prints each customer's sum for each second: SumOrders PORT. */
public final class SumOrders {
    private static final ObjectMapper JSON = new ObjectMapper();

    public static final class Order {
        public long time;
        public long id;
        public String customer;
        public long cents;
    }

    public static void main(String[] arguments) throws Exception {
        StreamExecutionEnvironment flink = HotWords.environment();
        // A window keeps the first order that it gets, so that must not be used again for the next.
        flink.getConfig().disableObjectReuse();
        flink.getConfig().setAutoWatermarkInterval(10);
        flink.socketTextStream("127.0.0.1", Integer.parseInt(arguments[0]))
                .map(line -> JSON.readValue(line, Order.class))
                .assignTimestampsAndWatermarks(
                        WatermarkStrategy.<Order>forMonotonousTimestamps().withTimestampAssigner((order, unused) -> order.time))
                .keyBy(order -> order.customer)
                .window(TumblingEventTimeWindows.of(Duration.ofSeconds(1)))
                .reduce(SumOrders::add)
                .map(SumOrders::row)
                .print()
                .setParallelism(1);
        flink.execute();
    }

    private static Order add(Order sum, Order order) {
        sum.cents += order.cents;
        return sum;
    }

    private static String row(Order sum) {
        return JSON.createObjectNode().put("end", sum.time / 1000 + 1).put("customer", sum.customer).put("cents", sum.cents).toString();
    }
}
