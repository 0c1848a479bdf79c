package aiomr;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.hadoop.io.WritableComparator.readInt;
import static org.apache.hadoop.io.WritableComparator.readLong;

import java.io.*;
import java.lang.reflect.*;
import java.net.*;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * Runs a job's classes for aiomr, one call after another. call.py describes a call, and frames.py
 * the two streams.
 *
 * <p>It keeps to Java 8 and Hadoop 2, so that one compiled copy serves every installation.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Bridge implements Reporter {
  static final int BLOCK_BYTES = 1 << 17, REPORT_MILLIS = 100, HOOK_MILLIS = 2000;
  static final String FRAMEWORK = "Map-Reduce Framework", WORK = "mapreduce.task.output.dir";
  static DataInputStream requests;
  static OutputStream replies;
  static volatile Bridge current;
  static volatile long haltAt = Long.MAX_VALUE;

  final JobConf conf;
  final Counters counters = new Counters();
  final Map<Counters.Counter, Long> reported = new IdentityHashMap<>();
  final PairReader pairs = new PairReader();
  final Buffer output = new Buffer();
  InputSplit split;
  volatile String status;
  boolean hasProgressed, isOver; // The first is set for each record, so it is not volatile.

  /** The arguments are the job's jars, folders and class files. */
  public static void main(String[] paths) throws IOException {
    requests = new DataInputStream(new FileInputStream("/dev/fd/3"));
    replies = new FileOutputStream("/dev/fd/4");
    try {
      Thread.currentThread().setContextClassLoader(new Loader(paths));
      Thread reporter = new Thread(Bridge::keepReporting, "aiomr reporter");
      reporter.setDaemon(true);
      reporter.start();
      JobConf defaults = new JobConf();
      defaults.set("fs.file.impl", NoChecksums.class.getName());
      defaults.setOutputCommitter(Committer.class);
      for (PairReader request; (request = new PairReader()).advance(); ) {
        JobConf conf = new JobConf(defaults);
        do conf.set(request.text(0), request.text(1));
        while (request.hasMoreInFrame() && request.advance());
        current = new Bridge(conf);
        current.serve();
      }
    } catch (Throwable error) {
      error.printStackTrace();
      while (error.getCause() != null && isWrapper(error)) error = error.getCause();
      tell("threw", error);
      Runtime.getRuntime().halt(1);
    }
    haltAt = System.currentTimeMillis() + HOOK_MILLIS;
    System.exit(0); // A class may have left threads.
  }

  static boolean isWrapper(Throwable error) {
    return error instanceof InvocationTargetException
        || error instanceof ExceptionInInitializerError
        || error.getCause() instanceof InvocationTargetException;
  }

  Bridge(JobConf conf) {
    this.conf = conf;
  }

  void serve() throws Exception {
    switch (conf.get("aiomr.call")) {
      case "describe": describe(); break;
      case "plan": plan(); break;
      default: run();
    }
    while (pairs.advance()) {}
    flush();
    System.out.flush();
    System.err.flush();
    synchronized (this) {
      report();
      isOver = true;
    }
    new Buffer().send('E');
  }

  // Before the job

  /** Gives each role's class a verdict, and the types that its signature says it collects. */
  void describe() throws Exception {
    for (String role : conf.getStrings("aiomr.roles")) {
      String api = conf.get("aiomr.api." + role), verdict = "other";
      try {
        Class<?> found = load(conf.get("aiomr." + role));
        if (load("org.apache.hadoop.mapreduce." + api).isAssignableFrom(found)) verdict = "new";
        if (load("org.apache.hadoop.mapred." + api).isAssignableFrom(found)) {
          verdict = Modifier.isAbstract(found.getModifiers()) ? "abstract" : "fit";
          verdict += collected(found, api.equals("Mapper") ? "map" : "reduce");
        }
      } catch (ClassNotFoundException error) {
        verdict = "missing";
      }
      tell("fact", verdict);
    }
  }

  static String collected(Class<?> found, String name) {
    String names = "";
    for (Method method : found.getMethods()) {
      if (!method.getName().equals(name) || method.getParameterCount() != 4) continue;
      Type collector = method.getGenericParameterTypes()[2];
      if (!(collector instanceof ParameterizedType) || !names.isEmpty()) continue;
      for (Type type : ((ParameterizedType) collector).getActualTypeArguments()) {
        boolean isExact = type instanceof Class && type != Object.class
            && !Modifier.isAbstract(((Class) type).getModifiers());
        names += " " + (isExact ? type.getTypeName() : "?");
      }
    }
    return names;
  }

  /** Checks the output's settings. Gives the input's types, and then its splits. */
  void plan() throws Exception {
    if (has("outputformat")) {
      JobConf checked = new JobConf(conf);
      FileOutputFormat.setOutputPath(checked, new Path(conf.get("aiomr.unused")));
      this.<OutputFormat>make("outputformat").checkOutputSpecs(FileSystem.get(conf), checked);
    }
    if (!has("inputformat")) return;
    InputFormat format = make("inputformat");
    InputSplit[] splits = format.getSplits(conf, conf.getNumMapTasks());
    if (splits.length == 0) return;
    adopt(splits[0]);
    RecordReader reader = format.getRecordReader(split, conf, this);
    tell("fact", typeOf(reader.createKey()).getName(), typeOf(reader.createValue()).getName());
    reader.close();
    for (InputSplit each : splits) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      each.write(new DataOutputStream(bytes));
      FileSplit file = each instanceof FileSplit ? (FileSplit) each : null;
      String encoded = Base64.getEncoder().encodeToString(bytes.toByteArray());
      tell("fact", each.getClass().getName() + " " + encoded,
          file == null ? "" : file.getPath().toUri().getPath(),
          file == null ? 0 : file.getStart(), each.getLength());
    }
  }

  // A task: a reader, then perhaps a mapper or a reducer, then a collector

  void run() throws Exception {
    String[] packed = conf.get("aiomr.split", "").split(" ", -1);
    if (packed.length == 2) {
      InputSplit given = (InputSplit) ReflectionUtils.newInstance(load(packed[0]), conf);
      byte[] bytes = Base64.getDecoder().decode(packed[1]);
      given.readFields(new DataInputStream(new ByteArrayInputStream(bytes)));
      adopt(given);
    } else if (conf.get("mapreduce.map.input.file") != null) {
      split = new FileSplit(new Path(conf.get("mapreduce.map.input.file")),
          conf.getLong("mapreduce.map.input.start", 0),
          conf.getLong("mapreduce.map.input.length", 0), new String[0]);
    }
    Input input = new Input();
    Output out = has("outputformat") ? new ToFormat() : new ToPipe();
    if (has("mapper")) {
      conf.setMapperClass((Class) load(conf.get("aiomr.mapper")));
      MapRunnable runner = ReflectionUtils.newInstance(conf.getMapRunnerClass(), conf);
      OutputCollector locked = (key, value) -> { synchronized (out) { out.collect(key, value); } };
      runner.run(input, runner.getClass() == MapRunner.class ? out : locked, this);
    } else if (has("reducer") || has("combiner")) {
      reduce(make(has("reducer") ? "reducer" : "combiner"), input, out);
    } else {
      Object key = input.createKey(), value = input.createValue();
      while (input.next(key, value)) out.collect(key, value);
    }
    input.finish();
    out.close();
  }

  void adopt(InputSplit given) {
    split = given;
    if (!(given instanceof FileSplit)) return;
    conf.set("mapreduce.map.input.file", ((FileSplit) given).getPath().toString());
    conf.setLong("mapreduce.map.input.start", ((FileSplit) given).getStart());
    conf.setLong("mapreduce.map.input.length", ((FileSplit) given).getLength());
  }

  void reduce(Reducer reducer, Input input, Output out) throws IOException {
    int numbered = conf.getBoolean("aiomr.numbered", false) ? 4 : 0;
    Object key = input.createKey(), value = input.createValue();
    pairs.advance();
    while (!pairs.hasEnded) {
      byte[] group = Arrays.copyOfRange(pairs.data, pairs.start[0], pairs.end[0]);
      if (numbered > 0) ((ToPipe) out).partition = readInt(group, 0);
      input.decode(key, group, numbered, group.length);
      Iterator values = new Iterator() {
        boolean has = true;

        public boolean hasNext() {
          return has;
        }

        public Object next() {
          if (!has) throw new NoSuchElementException("iterate past last value");
          try {
            input.decode(value, pairs.data, pairs.start[1], pairs.end[1]);
            has = pairs.advance() && pairs.hasKey(group);
          } catch (IOException error) {
            throw new UncheckedIOException(error);
          }
          return value;
        }
      };
      reducer.reduce(key, values, out, this);
      while (values.hasNext()) values.next();
    }
    reducer.close();
  }

  /** The records of the input format, or else those that aiomr sends. */
  final class Input implements RecordReader {
    final DataInputBuffer item = new DataInputBuffer();
    final RecordReader reader;
    long count;

    Input() throws IOException {
      InputFormat format = has("inputformat") ? make("inputformat") : null;
      reader = format == null ? null : format.getRecordReader(split, conf, Bridge.this);
    }

    public Object createKey() { return reader != null ? reader.createKey() : make("in.key"); }
    public Object createValue() { return reader != null ? reader.createValue() : make("in.value"); }
    public long getPos() throws IOException { return reader != null ? reader.getPos() : 0; }
    public float getProgress() throws IOException {
      return reader == null ? 0 : reader.getProgress();
    }
    public void close() {}

    public boolean next(Object key, Object value) throws IOException {
      if (reader != null ? !reader.next(key, value) : !pairs.advance()) return false;
      hasProgressed = true;
      count++;
      if (reader == null) {
        decode(key, pairs.data, pairs.start[0], pairs.end[0]);
        decode(value, pairs.data, pairs.start[1], pairs.end[1]);
      }
      return true;
    }

    void decode(Object into, byte[] data, int start, int end) throws IOException {
      hasProgressed = true;
      if (into instanceof Text) ((Text) into).set(data, start, end - start);
      else if (into instanceof BytesWritable) ((BytesWritable) into).set(data, start, end - start);
      else if (into instanceof IntWritable) ((IntWritable) into).set(readInt(data, start));
      else if (into instanceof VIntWritable) ((VIntWritable) into).set(readInt(data, start));
      else if (into instanceof LongWritable) ((LongWritable) into).set(readLong(data, start));
      else if (into instanceof VLongWritable) ((VLongWritable) into).set(readLong(data, start));
      else {
        item.reset(data, start, end - start);
        ((Writable) into).readFields(item);
      }
    }

    void finish() throws IOException {
      if (reader != null) reader.close();
      if (reader != null && has("mapper")) incrCounter(FRAMEWORK, "Map input records", count);
    }
  }

  interface Output extends OutputCollector, java.io.Closeable {}

  final class ToFormat implements Output {
    RecordWriter writer;
    long count;

    ToFormat() throws IOException {
      if (!conf.getBoolean("aiomr.lazy", false)) open();
    }

    void open() throws IOException {
      // A format that writes straight into the job's output must be staged like any other.
      JobConf staged = new JobConf(conf);
      FileOutputFormat.setOutputPath(staged, new Path(conf.get(WORK)));
      int number = conf.getInt("mapreduce.task.partition", 0);
      String name = String.format(Locale.ROOT, "part-%05d", number);
      OutputFormat format =
          (OutputFormat) ReflectionUtils.newInstance(named("outputformat"), staged);
      writer = format.getRecordWriter(FileSystem.get(conf), staged, name, Bridge.this);
    }

    public void collect(Object key, Object value) throws IOException {
      if (writer == null) open();
      writer.write(key, value);
      hasProgressed = true;
      count++;
    }

    public void close() throws IOException {
      if (writer != null) writer.close(Bridge.this);
      if (has("mapper")) incrCounter(FRAMEWORK, "Map output records", count);
      if (has("reducer")) incrCounter(FRAMEWORK, "Reduce output records", count);
    }
  }

  final class ToPipe implements Output {
    // A type of null takes anything, and sends it as text.
    final Class<?> keyType = named("out.key"), valueType = named("out.value");
    final String separator = conf.get("aiomr.separator"); // With one, each pair becomes a line.
    final Partitioner partitioner = has("partitioner") ? make("partitioner") : null;
    final int reducers = conf.getNumReduceTasks();
    final DataOutputStream stream = new DataOutputStream(output);
    int partition = -1;

    public void collect(Object key, Object value) throws IOException {
      hasProgressed = true;
      if (partitioner != null) {
        partition = partitioner.getPartition(key, value, reducers);
        if (partition < 0 || partition >= reducers) {
          throw new IOException("Illegal partition for " + key + " (" + partition + ")");
        }
      }
      if (separator != null) {
        boolean hasKey = typeOf(key) != NullWritable.class;
        boolean hasValue = typeOf(value) != NullWritable.class;
        if (!hasKey && !hasValue) return;
        int start = output.open();
        if (hasKey) encode(key, null);
        if (hasKey && hasValue) encode(separator, null);
        if (hasValue) encode(value, null);
        output.close(start);
        output.putInt(0);
      } else {
        require("key", key, keyType); // Both first, since the class may catch this and go on.
        require("value", value, valueType);
        int start = output.open();
        if (partition >= 0) output.putInt(partition);
        encode(key, keyType);
        output.close(start);
        start = output.open();
        encode(value, valueType);
        output.close(start);
      }
      output.whole = output.size;
      if (output.size >= BLOCK_BYTES) flush();
    }

    void require(String what, Object item, Class<?> type) throws IOException {
      if (type == null || typeOf(item) == type) return;
      throw new IOException("Type mismatch in " + what + ": expected " + type.getName()
          + ", received " + (item == null ? null : item.getClass().getName()));
    }

    void encode(Object item, Class<?> type) throws IOException {
      if (item instanceof Text) output.put((Text) item);
      else if (type == null) output.write(String.valueOf(item).getBytes(UTF_8));
      else if (type == IntWritable.class) output.putInt(((IntWritable) item).get());
      else if (type == VIntWritable.class) output.putInt(((VIntWritable) item).get());
      else if (type == VLongWritable.class) stream.writeLong(((VLongWritable) item).get());
      else if (item instanceof BytesWritable) output.put((BytesWritable) item);
      else if (item != null) ((Writable) item).write(stream);
    }

    public void close() {}
  }

  // Classes by name

  boolean has(String role) {
    return conf.get("aiomr." + role) != null;
  }

  Class<?> named(String role) {
    return conf.getClass("aiomr." + role, null);
  }

  <T> T make(String role) {
    return (T) ReflectionUtils.newInstance(named(role), conf);
  }

  Class<?> load(String name) throws ClassNotFoundException {
    return Class.forName(name, false, conf.getClassLoader());
  }

  static Class<?> typeOf(Object item) {
    return item == null ? NullWritable.class : item.getClass();
  }

  /** Also finds a class that was shipped as a file, and so has lost its package's folders. */
  static final class Loader extends URLClassLoader {
    final Map<String, File> files = new HashMap<>();

    Loader(String[] paths) throws IOException {
      super(new URL[0]);
      for (String path : paths) {
        File file = new File(path);
        if (path.endsWith(".class")) files.put(file.getName(), file);
        else addURL(file.toURI().toURL());
      }
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
      try {
        return super.findClass(name);
      } catch (ClassNotFoundException missing) {
        File file = files.get(name.substring(name.lastIndexOf('.') + 1) + ".class");
        if (file == null) throw missing;
        try {
          byte[] code = Files.readAllBytes(file.toPath());
          return defineClass(name, code, 0, code.length);
        } catch (IOException error) {
          throw new UncheckedIOException(error);
        }
      }
    }
  }

  /** Points Hadoop's formats at the attempt's side folder. aiomr does the committing. */
  public static final class Committer extends FileOutputCommitter {
    @Override
    public Path getWorkPath(TaskAttemptContext context, Path output) {
      return new Path(context.getJobConf().get(WORK));
    }
  }

  public static final class NoChecksums extends LocalFileSystem {
    public NoChecksums() {
      setWriteChecksum(false);
      setVerifyChecksum(false);
    }
  }

  // The reporter

  public void progress() { hasProgressed = true; }
  public float getProgress() { return 0; }
  public Counters.Counter getCounter(Enum<?> name) { return counters.findCounter(name); }

  public Counters.Counter getCounter(String group, String name) {
    return counters.findCounter(group, name);
  }

  public void incrCounter(Enum<?> name, long amount) {
    getCounter(name).increment(amount);
    progress();
  }

  public void incrCounter(String group, String name, long amount) {
    getCounter(group, name).increment(amount);
    progress();
  }

  public void setStatus(String text) {
    status = text;
    progress();
  }

  public InputSplit getInputSplit() {
    if (split == null) throw new UnsupportedOperationException("This task has no single split");
    return split;
  }

  static void keepReporting() {
    try {
      while (System.currentTimeMillis() < haltAt) {
        Thread.sleep(REPORT_MILLIS);
        if (current != null) current.report();
        else tell("status", ""); // The JVM's own start is not the class's silence.
      }
    } catch (InterruptedException | IOException error) {
      error.printStackTrace();
    }
    Runtime.getRuntime().halt(1);
  }

  synchronized void report() throws IOException {
    if (isOver) return;
    for (Counters.Group group : counters) {
      for (Counters.Counter counter : group) {
        long value = counter.getValue();
        Long before = reported.put(counter, value);
        if (before == null || before != value) {
          long added = value - (before == null ? 0 : before);
          tell("counter", added, group.getDisplayName(), counter.getDisplayName());
        }
      }
    }
    if (hasProgressed) {
      hasProgressed = false;
      tell("status", status == null ? "" : status);
    }
  }

  // The two streams

  void flush() throws IOException {
    if (output.whole > Buffer.HEAD_BYTES) output.send('D');
  }

  static void tell(Object... fields) throws IOException {
    Buffer message = new Buffer();
    for (Object field : fields) {
      message.write((field.toString().replace('\0', ' ') + '\0').getBytes(UTF_8));
    }
    message.whole = message.size;
    message.send('M');
  }

  /** A frame in the making. */
  static final class Buffer extends OutputStream {
    static final int HEAD_BYTES = 8;
    byte[] data = new byte[256];
    int size = HEAD_BYTES, whole = HEAD_BYTES; // Where its last whole pair ends.

    int take(int count) {
      if (size + count > data.length) data = Arrays.copyOf(data, Math.max(size + count, 2 * size));
      return (size += count) - count;
    }

    public void write(int value) {
      int at = take(1); // It may replace the array.
      data[at] = (byte) value;
    }

    public void write(byte[] from, int start, int count) {
      int at = take(count);
      System.arraycopy(from, start, data, at, count);
    }

    void put(BinaryComparable item) { write(item.getBytes(), 0, item.getLength()); }
    void putInt(int value) { store(take(4), value); }
    int open() { return take(4); }
    void close(int start) { store(start, size - start - 4); }

    void store(int at, int value) {
      for (int i = 0; i < 4; i++) data[at + i] = (byte) (value >> (24 - 8 * i));
    }

    void send(char kind) throws IOException {
      data[0] = (byte) kind;
      store(4, whole - HEAD_BYTES);
      synchronized (Bridge.class) {
        replies.write(data, 0, whole);
      }
      size = whole = HEAD_BYTES;
    }
  }

  /** Reads frames of whole pairs, up to the last frame of a task. */
  static final class PairReader {
    byte[] data = new byte[0];
    final int[] start = new int[2], end = new int[2]; // Of the key, and of the value.
    int size;
    boolean hasEnded;

    boolean advance() throws IOException {
      if (hasEnded) return false;
      if (!hasMoreInFrame()) {
        try {
          size = (int) requests.readLong();
        } catch (EOFException error) {
          if (current != null && !current.isOver) throw error;
          size = 0; // Between tasks, this is the order to exit.
        }
        if (hasEnded = size == 0) return false;
        if (size > data.length) data = new byte[Math.max(size, 2 * BLOCK_BYTES)];
        requests.readFully(data, 0, size);
        end[1] = 0;
      }
      start[0] = end[1] + 4;
      end[0] = start[0] + readInt(data, end[1]);
      start[1] = end[0] + 4;
      end[1] = start[1] + readInt(data, end[0]);
      return true;
    }

    boolean hasMoreInFrame() {
      return end[1] < size;
    }

    boolean hasKey(byte[] key) {
      if (end[0] - start[0] != key.length) return false;
      for (int i = 0; i < key.length; i++) if (key[i] != data[start[0] + i]) return false;
      return true;
    }

    String text(int item) {
      return new String(data, start[item], end[item] - start[item], UTF_8);
    }
  }
}
