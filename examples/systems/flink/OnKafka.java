import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Reads the topic `tweets` and writes the topic `rows`: OnKafka BROKERS THRESHOLD WINDOW_SECONDS.
 *
 * <p>It needs the jar of flink-sql-connector-kafka. `tweets` must have one partition, which keeps it in time order.
 */
public final class OnKafka {
    public static void main(String[] arguments) throws Exception {
        KafkaSource<String> source = KafkaSource.<String>builder()
                .setBootstrapServers(arguments[0])
                .setTopics("tweets")
                // Starting from this moment loses nothing that is sent while the job is still being deployed.
                .setStartingOffsets(OffsetsInitializer.timestamp(System.currentTimeMillis()))
                .setValueOnlyDeserializer(new SimpleStringSchema())
                .build();
        KafkaSink<String> sink = KafkaSink.<String>builder()
                .setBootstrapServers(arguments[0])
                .setRecordSerializer(KafkaRecordSerializationSchema.<String>builder()
                        .setTopic("rows")
                        .setValueSerializationSchema(new SimpleStringSchema())
                        .build())
                .build();
        StreamExecutionEnvironment flink = HotWords.environment();
        DataStream<byte[]> lines = flink.fromSource(source, WatermarkStrategy.noWatermarks(), "tweets")
                .setParallelism(1)
                .map(line -> (line + "\n").getBytes(StandardCharsets.UTF_8))
                .setParallelism(1);
        HotWords.rows(lines, arguments[1], arguments[2]).sinkTo(sink);
        var job = flink.executeAsync();
        System.err.println("submitted");
        job.getJobExecutionResult().get();
    }
}
