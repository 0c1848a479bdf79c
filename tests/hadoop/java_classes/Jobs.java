package demo;

import java.io.*;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.mapred.lib.*;
import org.apache.hadoop.util.Progressable;

/** The classes that test_java_classes.py runs. */
public class Jobs {
  enum Seen { LINES }

  public static class Words extends MapReduceBase implements Mapper<Object, Text, Text, IntWritable> {
    public void map(Object key, Text line, OutputCollector<Text, IntWritable> out, Reporter reporter) throws IOException {
      reporter.incrCounter(Seen.LINES, 1);
      reporter.getCounter("a, b", "bytes").increment(line.getLength());
      for (String word : line.toString().split("\\s+")) out.collect(new Text(word), new IntWritable(word.length()));
    }
  }

  public static class Sum extends MapReduceBase implements Reducer<Text, IntWritable, Text, IntWritable> {
    public void reduce(Text key, Iterator<IntWritable> values, OutputCollector<Text, IntWritable> out, Reporter reporter) throws IOException {
      int sum = 0;
      while (values.hasNext()) sum += values.next().get();
      out.collect(key, new IntWritable(sum));
    }
  }

  /** Goes by the value, which a combiner changes. */
  public static class ByValue extends MapReduceBase implements Partitioner<Text, Object> {
    public int getPartition(Text key, Object value, int reducers) {
      return value.toString().length() * 2 % reducers == 0 ? 0 : value.toString().charAt(0) % reducers;
    }
  }

  public static class ByKey extends MultipleTextOutputFormat<Text, Object> {
    protected String generateFileNameForKeyValue(Text key, Object value, String part) {
      return key.toString().substring(0, 1) + "/" + part;
    }
  }

  /** Writes into the job's output folder itself, as many do. */
  public static class Direct extends FileOutputFormat<Object, Object> {
    public RecordWriter<Object, Object> getRecordWriter(FileSystem fs, JobConf conf, String name, Progressable progress) throws IOException {
      DataOutputStream file = fs.create(new Path(getOutputPath(conf), name + ".txt"));
      return new RecordWriter<Object, Object>() {
        public void write(Object key, Object value) throws IOException { file.writeUTF(key + "=" + value); }
        public void close(Reporter reporter) throws IOException { file.close(); }
      };
    }
  }

  public static class WholeFile extends FileInputFormat<Text, Text> {
    protected boolean isSplitable(FileSystem fs, Path path) { return false; }

    public RecordReader<Text, Text> getRecordReader(InputSplit split, JobConf conf, Reporter reporter) {
      Path path = ((FileSplit) split).getPath();
      return new RecordReader<Text, Text>() {
        boolean isRead;
        public Text createKey() { return new Text(); }
        public Text createValue() { return new Text(); }
        public long getPos() { return 0; }
        public float getProgress() { return 0; }
        public void close() {}

        public boolean next(Text name, Text content) throws IOException {
          if (isRead) return false;
          name.set(path.getName());
          content.set(new String(Files.readAllBytes(Paths.get(path.toUri())), "UTF-8").replace('\n', ' '));
          return isRead = true;
        }
      };
    }
  }

  /** Its splits are not FileSplits. */
  public static class Packed extends CombineTextInputFormat {}

  public static class Numbers extends MapReduceBase implements Mapper<Object, Text, VLongWritable, DoubleWritable> {
    public void map(Object key, Text line, OutputCollector<VLongWritable, DoubleWritable> out, Reporter reporter) throws IOException {
      out.collect(new VLongWritable(9 - line.getLength()), new DoubleWritable(line.getLength() / 4.0));
    }
  }

  /** Leaves values unread, and writes side files. */
  public static class First extends MapReduceBase implements Reducer<VLongWritable, DoubleWritable, NullWritable, Object> {
    MultipleOutputs outputs;

    public void configure(JobConf conf) {
      MultipleOutputs.addNamedOutput(conf, "side", TextOutputFormat.class, Text.class, Text.class);
      outputs = new MultipleOutputs(conf);
    }

    @SuppressWarnings("unchecked")
    public void reduce(VLongWritable key, Iterator<DoubleWritable> values, OutputCollector<NullWritable, Object> out, Reporter reporter) throws IOException {
      outputs.getCollector("side", reporter).collect(key, values.next());
      out.collect(NullWritable.get(), Arrays.asList(key));
    }

    public void close() throws IOException { outputs.close(); }
  }

  /** Does what each line says. */
  public static class Obey extends MapReduceBase implements Mapper<Object, Text, Text, Text> {
    static int tasks;
    JobConf conf;

    static native int answer();

    public void configure(JobConf conf) {
      this.conf = conf;
      tasks++;
    }

    public void map(Object key, Text line, OutputCollector<Text, Text> out, Reporter reporter) throws IOException {
      String word = line.toString(), said = "";
      reporter.incrCounter("Obey", "lines", 1);
      if (word.endsWith("once") && !new File(word).createNewFile()) word = "";
      if (word.startsWith("throw")) throw new IllegalStateException("no good");
      if (word.startsWith("exit")) System.exit(0);
      while (word.startsWith("hang")) java.util.concurrent.locks.LockSupport.park();
      if (word.equals("tasks")) said = "" + tasks;
      if (word.equals("conf")) said = conf.get("my.setting") + " " + new Path(conf.get("map.input.file")).getName();
      if (word.equals("file")) said = Files.readAllLines(Paths.get("shipped")).get(0);
      if (word.equals("native")) {
        System.out.print("from Java\n");
        System.loadLibrary("answer");
        said = "" + answer();
      }
      out.collect(line, new Text(said));
    }
  }

  public static class NewApi extends org.apache.hadoop.mapreduce.Mapper<Object, Text, Text, Text> {}

  public static class OwnKey extends Text {}

  public static class OwnKeys extends MapReduceBase implements Mapper<Object, Text, OwnKey, Text> {
    public void map(Object key, Text line, OutputCollector<OwnKey, Text> out, Reporter reporter) {}
  }
}
