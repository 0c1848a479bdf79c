import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.lib.MultipleTextOutputFormat;

/** Writes each value to a folder that is named after its key. */
public class FolderPerKey extends MultipleTextOutputFormat<Text, Text> {
  @Override
  protected String generateFileNameForKeyValue(Text key, Text value, String part) {
    return key + "/" + part;
  }

  @Override
  protected Text generateActualKey(Text key, Text value) {
    return null;
  }
}
