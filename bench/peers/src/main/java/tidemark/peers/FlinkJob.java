package tidemark.peers;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Runs a script of SQL statements, the last of them an INSERT, on a cluster in this JVM. */
public final class FlinkJob {
  private FlinkJob() {}

  /** Takes the script's path, then Flink settings as KEY=VALUE. */
  public static void main(String[] args) throws Exception {
    submit(settingsOf(args, 1), Files.readString(Path.of(args[0]))).await();
  }

  static Configuration settingsOf(String[] args, int from) {
    Configuration settings = new Configuration();
    for (int i = from; i < args.length; i++) {
      String[] setting = args[i].split("=", 2);
      settings.setString(setting[0], setting[1]);
    }
    return settings;
  }

  static TableResult submit(Configuration settings, String script) {
    TableEnvironment tables = TableEnvironment.create(settings);
    TableResult last = null;
    for (String statement : script.split(";")) {
      last = tables.executeSql(statement);
    }
    return last;
  }
}
