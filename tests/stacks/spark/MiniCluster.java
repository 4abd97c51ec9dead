import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.DelegateToFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/**
 * MiniCluster CONF_DIR FILE...: starts HDFS and YARN in the current folder, puts the files at the top
 * of HDFS, writes the clients' settings, prints "ready", and runs until it is killed.
 */
public class MiniCluster {
  /** Maven has no native libhadoop, and without it YARN forks `chmod` for each file of an archive. */
  public static class LocalFiles extends DelegateToFileSystem {
    public LocalFiles(URI uri, Configuration settings) throws IOException, URISyntaxException {
      super(uri, new RawLocalFileSystem() {
        @Override
        public void setPermission(Path path, FsPermission mode) throws IOException {
          String letters = new FsPermission((short) (mode.toShort() & 0777)).toString();
          Files.setPosixFilePermissions(pathToFile(path).toPath(), PosixFilePermissions.fromString(letters));
        }
      }, settings, "file", false);
    }
  }

  public static void main(String[] args) throws Exception {
    // HDFS's threads would keep a failed start alive.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    Configuration settings = new YarnConfiguration();
    settings.set(MiniDFSCluster.HDFS_MINIDFS_BASEDIR, new File("hdfs").getAbsolutePath());
    settings.set("fs.AbstractFileSystem.file.impl", LocalFiles.class.getName());
    settings.set("yarn.nodemanager.pmem-check-enabled", "false");
    settings.set("yarn.nodemanager.vmem-check-enabled", "false");
    settings.set("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", "100");
    settings.set("yarn.scheduler.minimum-allocation-mb", "256");
    settings.set("yarn.scheduler.capacity.maximum-am-resource-percent", "1");
    settings.set("yarn.scheduler.capacity.root.queues", "default");
    settings.set("yarn.scheduler.capacity.root.default.capacity", "100");
    MiniDFSCluster hdfs = new MiniDFSCluster.Builder(settings).build();
    for (int i = 1; i < args.length; i++) {
      hdfs.getFileSystem().copyFromLocalFile(new Path(args[i]), new Path("/"));
    }

    MiniYARNCluster yarn = new MiniYARNCluster("yarn", 1, 1, 1);
    yarn.init(settings);
    yarn.start();
    yarn.waitForNodeManagersToConnect(60_000);

    // Addresses only, because older clients cannot read all of this version's defaults.
    Configuration clients = new Configuration(false);
    clients.set("fs.defaultFS", hdfs.getURI().toString());
    for (Map.Entry<String, String> entry :
        yarn.getConfig().getValByRegex("^yarn\\.resourcemanager\\..*address$").entrySet()) {
      clients.set(entry.getKey(), entry.getValue());
    }
    try (OutputStream out = new FileOutputStream(new File(args[0], "core-site.xml"))) {
      clients.writeXml(out);
    }
    try (OutputStream out = new FileOutputStream(new File(args[0], "yarn-site.xml"))) {
      clients.writeXml(out);
    }
    System.out.println("ready");
    Thread.currentThread().join();
  }
}
