import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RunningJob;

/** Runs jobs on Hadoop's LocalJobRunner. Each is NAME=VALUE properties, and ends with "--". */
public class LocalRunner {
  public static void main(String[] words) throws Exception {
    JobConf conf = new JobConf();
    for (String word : words) {
      if (word.equals("--")) {
        run(conf);
        conf = new JobConf();
      } else {
        conf.set(word.split("=", 2)[0], word.split("=", 2)[1]);
      }
    }
  }

  static void run(JobConf conf) throws Exception {
    RunningJob job = new JobClient(conf).submitJob(conf);
    // JobClient.runJob would look only once a second.
    while (!job.isComplete()) Thread.sleep(10);
    if (!job.isSuccessful()) throw new IllegalStateException(conf.get("mapred.output.dir") + " failed");
    System.out.println(job.getCounters().makeCompactString());
  }
}
