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
    Configuration settings = new Configuration();
    for (int i = 1; i < args.length; i++) {
      String[] setting = args[i].split("=", 2);
      settings.setString(setting[0], setting[1]);
    }
    TableEnvironment tables = TableEnvironment.create(settings);
    TableResult last = null;
    for (String statement : Files.readString(Path.of(args[0])).split(";")) {
      last = tables.executeSql(statement);
    }
    last.await();
  }
}
