import java.nio.file.Path;

/**
 * Runs one of Beam's job servers, kept from uploading its whole class path with each job: {@code JobServer CLASS
 * ARGS...}. The cluster has the same jars already, and the upload takes longer than a small job does.
 */
public final class JobServer {
  public static void main(String[] args) throws Exception {
    // Beam finds what to upload through this property; the class loader read it long ago.
    Path ownJar = Path.of(JobServer.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    System.setProperty("java.class.path", ownJar.toString());
    OnLoopback.main(args);
  }
}
