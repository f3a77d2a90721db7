import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** The hot-word job on a live stream, in ticks of one second. */
final class HotWords {
    static StreamExecutionEnvironment environment() {
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.createLocalEnvironment(Runtime.getRuntime().availableProcessors(), Loopback.settings());
        flink.getConfig().enableObjectReuse();
        // The default would hold records and watermarks back for 100 ms at each shuffle.
        return flink.setBufferTimeout(5);
    }

    /** Each block holds whole lines. The blocks are in time order, and the subtasks take them in turns. */
    static DataStream<String> rows(DataStream<byte[]> blocks, String threshold, String windowSeconds) {
        return blocks.rebalance()
                .transform("combine", Combiner.COUNTS, new Combine())
                .keyBy(count -> count.f0, Types.STRING)
                .process(new Slide(Long.parseLong(threshold), Integer.parseInt(windowSeconds), Integer.MAX_VALUE));
    }

    static final class Combine extends AbstractStreamOperator<Tuple3<String, Integer, Integer>>
            implements OneInputStreamOperator<byte[], Tuple3<String, Integer, Integer>> {
        private final Combiner combiner = new Combiner();

        @Override
        public void processElement(StreamRecord<byte[]> block) {
            combiner.readLines(block.getValue(), 0, block.getValue().length, output);
        }

        /** The combiner makes the watermarks. */
        @Override
        public void processWatermark(Watermark ignored) {}
    }
}
