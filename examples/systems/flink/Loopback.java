import org.apache.flink.configuration.Configuration;

/** The settings of a local Flink that listens only on loopback. */
final class Loopback {
    static Configuration settings() {
        Configuration settings = new Configuration();
        for (String key : new String[] {
            "rest.address", "rest.bind-address", "jobmanager.bind-host", "jobmanager.rpc.address",
            "taskmanager.bind-host", "taskmanager.host"
        }) {
            settings.setString(key, "127.0.0.1");
        }
        settings.setString("rest.bind-port", "0");
        return settings;
    }
}
