import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.StringJoiner;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/** Runs queries over a CSV file of sensors with no header: FlinkSql EVENTS QUERY... Rows go to QUERY.flink. */
public final class FlinkSql {
    public static void main(String[] arguments) throws Exception {
        TableEnvironment flink = TableEnvironment.create(
                EnvironmentSettings.newInstance().inBatchMode().withConfiguration(Loopback.settings()).build());
        flink.getConfig().set("parallelism.default", "1").set("taskmanager.memory.managed.size", "1g");
        flink.executeSql("CREATE TABLE events (`type` STRING, `time` BIGINT, id INT, lat DOUBLE, lon DOUBLE, `value` DOUBLE)"
                + " WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '" + arguments[0] + "')");
        for (int place = 1; place < arguments.length; place++) {
            try (PrintWriter rows = new PrintWriter(arguments[place] + ".flink")) {
                flink.executeSql(Files.readString(Path.of(arguments[place]))).collect().forEachRemaining(row -> {
                    StringJoiner cells = new StringJoiner("\t");
                    for (int field = 0; field < row.getArity(); field++) {
                        cells.add(row.getField(field) == null ? "" : row.getField(field).toString());
                    }
                    rows.println(cells);
                });
            }
        }
        System.exit(0);
    }
}
