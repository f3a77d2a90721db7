import java.io.BufferedWriter;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.management.ManagementFactory;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.IterativeCondition;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Q1, Q5, Q7 and Q8 in FlinkCEP: FlinkCep QUERY plain|filtered INPUT HIGH LOW OUTPUT.
 *
 * <p>With `filtered`, events that fit no step are dropped before the shuffle, as a careful user would arrange by hand.
 */
public final class FlinkCep {
    private static BufferedWriter rows;

    public static final class Event {
        public int type;
        public long millis;
        public int id;
        public double lat;
        public double lon;
        public double value;
    }

    public static void main(String[] arguments) throws Exception {
        String query = arguments[0];
        double high = Double.parseDouble(arguments[3]);
        double low = Double.parseDouble(arguments[4]);
        int v = "V".hashCode();
        int q = "Q".hashCode();
        int pm2 = "PM2".hashCode();
        SimpleCondition<Event> first = above(query.equals("q5") ? q : v, high);
        SimpleCondition<Event> last = above(query.equals("q5") ? pm2 : query.equals("q7") ? v : q, high);
        boolean negates = query.equals("q5");
        SimpleCondition<Event> forbidding = SimpleCondition.of(event -> negates && event.type == v && event.value < low);
        Pattern<Event, Event> start = Pattern.<Event>begin("first").where(first);
        Pattern<Event, Event> pattern = switch (query) {
            case "q1" -> start.followedByAny("last").where(last).where(new Near());
            case "q5" -> start.notFollowedBy("between").where(forbidding).followedByAny("last").where(last);
            case "q7" -> start.times(3).allowCombinations();
            default -> start.followedByAny("last").where(last);
        };

        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(
                Runtime.getRuntime().availableProcessors(), Loopback.settings());
        flink.getConfig().enableObjectReuse();
        DataStream<Event> events =
                flink.fromSequence(1, flink.getParallelism()).transform("read", Types.POJO(Event.class), new Read(arguments[2]));
        if (arguments[1].equals("filtered")) {
            events = events.filter(event -> first.filter(event) || last.filter(event) || forbidding.filter(event));
        }
        CEP.pattern(query.equals("q8") ? events.keyBy(event -> event.id, Types.INT) : events, pattern.within(Duration.ofMinutes(15)))
                .select(FlinkCep::write, Types.INT)
                .sinkTo(new DiscardingSink<>());
        try (BufferedWriter file = Files.newBufferedWriter(Path.of(arguments[5]))) {
            rows = file;
            flink.execute();
        }
        System.exit(0);
    }

    private static SimpleCondition<Event> above(int type, double least) {
        return SimpleCondition.of(event -> event.type == type && event.value > least);
    }

    private static int write(Map<String, List<Event>> match) throws IOException {
        List<Event> steps = match.get("first");
        StringJoiner row = new StringJoiner("\t", "", "\n");
        if (match.containsKey("last")) {
            for (Event event : List.of(steps.get(0), match.get("last").get(0))) {
                row.add(Integer.toString(event.id)).add(seconds(event));
            }
        } else {
            steps.forEach(event -> row.add(Integer.toString(event.id)));
            steps.forEach(event -> row.add(seconds(event)));
        }
        rows.write(row.toString());
        return 0;
    }

    private static String seconds(Event event) {
        return BigDecimal.valueOf(event.millis, 3).stripTrailingZeros().toPlainString();
    }

    static final class Near extends IterativeCondition<Event> {
        @Override
        public boolean filter(Event to, Context<Event> context) throws Exception {
            Event from = context.getEventsForPattern("first").iterator().next();
            double north = Math.sin(Math.toRadians(to.lat - from.lat) / 2);
            double east = Math.sin(Math.toRadians(to.lon - from.lon) / 2);
            double share = north * north + Math.cos(Math.toRadians(from.lat)) * Math.cos(Math.toRadians(to.lat)) * east * east;
            return 2 * 6371 * Math.asin(Math.sqrt(share)) < 10;
        }
    }

    /** Subtasks read alternate blocks of the generator's CSV, and parse its bytes in place. */
    static final class Read extends AbstractStreamOperator<Event> implements OneInputStreamOperator<Long, Event>, BoundedOneInput {
        private static final int BLOCK = 1 << 18;
        private final String input;
        private transient byte[] bytes;
        private int place;

        Read(String input) {
            this.input = input;
        }

        @Override
        public void processElement(StreamRecord<Long> ignored) {}

        @Override
        public void processWatermark(Watermark ignored) {}

        @Override
        public void endInput() throws IOException {
            int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
            long stride = (long) BLOCK * getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks();
            if (subtask == 0) {
                System.err.println("startup_seconds=" + ManagementFactory.getRuntimeMXBean().getUptime() / 1000.0);
            }
            bytes = new byte[BLOCK + 1024];
            StreamRecord<Event> record = new StreamRecord<>(null);
            try (RandomAccessFile file = new RandomAccessFile(input, "r")) {
                for (long offset = (long) subtask * BLOCK; offset < file.length(); offset += stride) {
                    int filled = (int) Math.min(bytes.length, file.length() - offset);
                    file.seek(offset);
                    file.readFully(bytes, 0, filled);
                    // The first line is the header, or belongs to the block before.
                    for (place = 0; place < filled && bytes[place++] != '\n'; ) {}
                    while (place <= BLOCK && place < filled) {
                        Event event = readEvent();
                        output.collect(record.replace(event, event.millis));
                    }
                    output.emitWatermark(new Watermark(record.getTimestamp()));
                }
            }
            output.emitWatermark(Watermark.MAX_WATERMARK);
        }

        private Event readEvent() {
            Event event = new Event();
            for (; bytes[place] != ','; place++) {
                event.type = 31 * event.type + bytes[place];
            }
            place++;
            event.millis = Math.round(readNumber() * 1000);
            event.id = (int) readNumber();
            event.lat = readNumber();
            event.lon = readNumber();
            event.value = readNumber();
            return event;
        }

        private double readNumber() {
            long digits = 0;
            long scale = 0;
            for (byte next; (next = bytes[place++]) > ','; ) {
                digits = next == '.' ? digits : digits * 10 + next - '0';
                scale = next == '.' ? 1 : scale * 10;
            }
            return scale == 0 ? digits : (double) digits / scale;
        }
    }
}
