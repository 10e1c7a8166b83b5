package tidemark.peers;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;

/**
 * Keeps a cluster in this JVM and runs one script after another on it, so that its code stays compiled. Each line of
 * standard input is a state backend, a space and a script's path. It prints "running" once the job is planned and
 * deployed, and then "finished" or "failed".
 */
public final class FlinkSession {
  private static final int POLL_MILLIS = 10;

  private FlinkSession() {}

  /** Takes Flink settings as KEY=VALUE. */
  public static void main(String[] args) throws Exception {
    Configuration settings = FlinkJob.settingsOf(args, 0);
    int slots = Integer.parseInt(settings.getString("parallelism.default", "1"));
    try (MiniCluster cluster =
        new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(settings).setNumSlotsPerTaskManager(slots).build())) {
      cluster.start();
      settings.setString("execution.target", "remote");
      settings.setString("rest.port", Integer.toString(cluster.getRestAddress().get().getPort()));
      BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in));
      for (String job = jobs.readLine(); job != null; job = jobs.readLine()) {
        try {
          String[] words = job.split(" ", 2);
          settings.setString("state.backend.type", words[0]);
          run(cluster, settings, Path.of(words[1]));
          System.out.println("finished");
        } catch (Exception failure) {
          failure.printStackTrace();
          System.out.println("failed");
        }
      }
    }
  }

  private static void run(MiniCluster cluster, Configuration settings, Path script) throws Exception {
    System.gc(); // this job does not pay for the garbage of the last
    JobID job = FlinkJob.submit(settings, Files.readString(script)).getJobClient().orElseThrow().getJobID();
    while (!isDeployed(cluster.getExecutionGraph(job).get())) {
      Thread.sleep(POLL_MILLIS);
    }
    System.out.println("running");
    cluster.requestJobResult(job).get().toJobExecutionResult(FlinkSession.class.getClassLoader());
  }

  private static boolean isDeployed(AccessExecutionGraph graph) {
    boolean deployed = false;
    for (AccessExecutionVertex task : graph.getAllExecutionVertices()) {
      deployed = task.getExecutionState() == ExecutionState.RUNNING || task.getExecutionState().isTerminal();
      if (!deployed) {
        break;
      }
    }
    return deployed || graph.getState().isTerminalState();
  }
}
