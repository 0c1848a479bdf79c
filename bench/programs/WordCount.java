import java.io.IOException;
import java.util.Iterator;
import java.util.StringTokenizer;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;

public class WordCount {
  public static class Words extends MapReduceBase implements Mapper<LongWritable, Text, Text, IntWritable> {
    final Text word = new Text();
    final IntWritable one = new IntWritable(1);

    public void map(LongWritable offset, Text line, OutputCollector<Text, IntWritable> out, Reporter reporter)
        throws IOException {
      for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        word.set(words.nextToken());
        out.collect(word, one);
      }
    }
  }

  public static class Total extends MapReduceBase implements Reducer<Text, IntWritable, Text, IntWritable> {
    public void reduce(Text word, Iterator<IntWritable> counts, OutputCollector<Text, IntWritable> out, Reporter reporter)
        throws IOException {
      int total = 0;
      while (counts.hasNext()) total += counts.next().get();
      out.collect(word, new IntWritable(total));
    }
  }
}
